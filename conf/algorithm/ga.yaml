# A population on each island.
name: ga
