kind: tsp
path: null # TSPLIB, or a table of coordinates; left out, random cities
closed: true # false: an open path
