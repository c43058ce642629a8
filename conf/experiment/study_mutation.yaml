# @package _global_
# How does the mutation rate slow convergence?
defaults:
  - override /problem: function
  - override /algorithm: ga

problem: { name: onemax, dimensions: 200 }
islands: 1
epoch: 2
algorithm:
  population: 100
stop: { evaluations: 50000 }
output: study_mutation

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm.mutation.rate: 0.001,0.005,0.02,0.05
      seed: range(10)
