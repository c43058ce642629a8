# Restarted local searches.
name: local
