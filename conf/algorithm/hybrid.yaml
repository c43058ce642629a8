# Populations and a ladder together, or any `groups` of islands.
name: hybrid
