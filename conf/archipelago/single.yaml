# @package _global_
# 400 members in one population.
islands: 1
algorithm: { population: 400 }
