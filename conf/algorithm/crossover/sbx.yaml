# Simulated binary crossover, for numbers.
name: sbx
probability: null
eta: null
