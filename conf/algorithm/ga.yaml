# A population on each island. `islands keys ga` lists its keys and their defaults.
name: ga
