# @package _global_
# β(n) = β₀ / pⁿ, with p fitted to the horizon: the schedule in everyday use.
defaults:
  - override /algorithm: annealing
  - override /algorithm/schedule: geometric

islands: 1
algorithm:
  initial: random
