# Polynomial steps, for numbers.
name: polynomial
probability: null
rate: null
eta: null
