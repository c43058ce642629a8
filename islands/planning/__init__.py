"""From a config with gaps to a complete plan."""
