# Each sends to all.
topology: full
