kind: function
name: rastrigin # onemax, trap, sphere, rosenbrock, ackley, schwefel
dimensions: 30
bits: null # code each dimension in this many bits
shift: null # a seed that moves the optimum
