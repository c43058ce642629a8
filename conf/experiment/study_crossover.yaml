# @package _global_
# Do more crossover points help?
defaults:
  - override /problem: function
  - override /algorithm: ga

problem: { name: trap, dimensions: 100 }
islands: 1
epoch: 2
algorithm:
  population: 400
  crossover: { name: k_point }
stop: { evaluations: 60000 }
output: study_crossover

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm.crossover.points: 1,2,4,16,50
      seed: range(10)
