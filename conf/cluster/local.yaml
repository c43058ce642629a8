# Ray, embedded and on loopback.
name: local
workers: null # at most this many CPUs
