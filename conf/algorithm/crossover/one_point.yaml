# Swap the genes after one cut.
name: one_point
probability: null
