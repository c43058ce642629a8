kind: maxcut
path: null # a Gset edge list; left out, a random graph
