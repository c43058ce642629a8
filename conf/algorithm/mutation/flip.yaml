# Flip bits.
name: flip
probability: null
rate: null
