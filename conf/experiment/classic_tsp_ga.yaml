# @package _global_
# Random tours, order crossover and inversion, with no local search.
defaults:
  - override /problem: tsp
  - override /algorithm: ga
  - override /algorithm/selection: tournament
  - override /algorithm/crossover: order
  - override /algorithm/mutation: inversion

algorithm:
  population: 100
  elites: 2
  initial: random
  local_search: false
  crossover: { probability: 0.8 }
  mutation: { probability: 0.3 }
