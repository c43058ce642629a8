"""A user's own objective."""
