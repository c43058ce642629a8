# A ring in a new order each time.
topology: random
