# Gaussian steps, for numbers.
name: gaussian
probability: null
rate: null
sigma: null
