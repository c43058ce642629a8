"""From what the user types to a complete plan."""
