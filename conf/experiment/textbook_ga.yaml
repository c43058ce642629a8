# @package _global_
# One population of bit strings: roulette, one cut, rare flips, and two elites.
defaults:
  - override /problem: onemax
  - override /algorithm: ga
  - override /algorithm/selection: roulette
  - override /algorithm/crossover: one_point
  - override /algorithm/mutation: flip

islands: 1
epoch: 1 # so the stop rules count generations
algorithm:
  population: 100
  elites: 2
  initial: random
  local_search: false
  restart: false
  crossover: { probability: 0.8 }
  mutation: { probability: 1.0, rate: 0.01 }
stop: { epochs: 500, patience: 100, tolerance: 1e-6 }
