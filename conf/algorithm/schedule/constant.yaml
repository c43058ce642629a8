# The temperature stays at algorithm.cold.
name: constant
