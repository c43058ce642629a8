# Draws from a posterior, by independent ladders. `islands keys sampling` lists its keys and their defaults.
name: sampling
