# Each sends to its four neighbours on a grid.
topology: torus
