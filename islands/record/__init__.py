"""The run's folder, which is its full record."""
