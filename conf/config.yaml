# null leaves a setting to the default that suits the problem. `islands --cfg` shows the outcome.
defaults:
  - _self_
  - problem: tsp
  - algorithm: null
  - algorithm/selection: null
  - algorithm/crossover: null
  - algorithm/mutation: null
  - algorithm/schedule: null
  - algorithm/ladder: null
  - migration: null
  - cluster: local
  - tracking: mlflow

islands: null
parallel: null # the calls of your objective to keep running, or all
epoch: null # generations or sweeps between exchanges
horizon: null # the evaluations that schedules and populations are sized for
start: null # solutions, or an earlier run's folder
seed: 0
output: null
pictures: null

stop: # the first one met ends the run
  seconds: null
  evaluations: null
  epochs: null
  target: null
  gap: null
  ess: null
  patience: null
  tolerance: null

checkpoint:
  seconds: 10
