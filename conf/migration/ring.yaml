# Each island sends to the next.
topology: ring
