# CMA-ES with restarts. `islands keys cmaes` lists its keys and their defaults.
name: cmaes
