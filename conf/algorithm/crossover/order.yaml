# Order crossover, for permutations.
name: order
probability: null
