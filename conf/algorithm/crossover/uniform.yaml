# Swap gene by gene.
name: uniform
probability: null
cutoff: null
