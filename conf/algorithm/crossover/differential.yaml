# Differential variation, for numbers.
name: differential
probability: null
top: null
