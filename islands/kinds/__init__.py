"""The kinds of island. Each is a plain object with no Ray in it."""
