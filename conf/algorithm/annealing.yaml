# One Metropolis replica on each island, cooled by a schedule. `islands keys annealing` lists its keys and their defaults.
name: annealing
