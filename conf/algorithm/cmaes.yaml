name: cmaes
