# Chained Lin-Kernighan, for tours.
name: kicks
probability: null
kicks: null
