# Swap two genes.
name: swap
probability: null
