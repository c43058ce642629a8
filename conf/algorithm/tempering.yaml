# Replicas on a ladder of temperatures, which neighbours swap. `islands keys tempering` lists its keys and their defaults.
name: tempering
