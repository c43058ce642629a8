# @package _global_
# Do islands help? One population, isolated islands and migration, on equal budgets.
defaults:
  - override /problem: function
  - override /algorithm: ga

problem: { name: trap, dimensions: 150 }
epoch: 10
algorithm:
  restart: false
stop: { evaluations: 150000 }
output: study_islands

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +archipelago: single,isolated,migrating
      seed: range(10)
