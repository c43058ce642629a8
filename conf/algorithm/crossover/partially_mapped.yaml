# Partially mapped crossover, for permutations.
name: partially_mapped
probability: null
