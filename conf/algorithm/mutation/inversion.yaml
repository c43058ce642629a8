# Reverse a stretch.
name: inversion
probability: null
