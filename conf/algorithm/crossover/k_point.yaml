# Swap the genes between several cuts.
name: k_point
probability: null
points: null
