"""Selection, crossover, mutation and survival."""
