# Isolated islands.
topology: none
