# No crossover.
name: none
