# @package _global_
# 400 members on islands that never meet.
islands: 8
algorithm: { population: 50 }
migration: { topology: none }
