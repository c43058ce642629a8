"""Which configuration is best, over seeds and problems."""
