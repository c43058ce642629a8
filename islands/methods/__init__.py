"""The algorithms. Each owns its settings, its islands, and what the driver does for it."""
