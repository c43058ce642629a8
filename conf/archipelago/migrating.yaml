# @package _global_
# 400 members on a ring of islands.
islands: 8
algorithm: { population: 50 }
migration: { topology: ring, size: 2 }
