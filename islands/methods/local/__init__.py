"""Restarted local searches."""
