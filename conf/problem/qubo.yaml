kind: qubo
path: null # entries, a matrix, or an OR-Library file; left out, a random model
