"""Standard test functions."""
