# A running Ray cluster.
name: remote
address: null # else RAY_ADDRESS
workers: null # at most this many CPUs
