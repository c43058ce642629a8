# @package _global_
# β(n) = ln(n + 1) / c: the schedule with a proof, and far too slow to meet it.
defaults:
  - override /algorithm: annealing
  - override /algorithm/schedule: logarithmic

islands: 1
algorithm:
  initial: random
