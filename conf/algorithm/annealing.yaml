# One Metropolis replica on each island, cooled by a schedule.
name: annealing
