"""The driver: epochs, exchange and stop rules, with no files and no Ray."""
