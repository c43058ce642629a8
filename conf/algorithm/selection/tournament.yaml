# The best of a few drawn at random.
name: tournament
size: null
