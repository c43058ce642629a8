# Edge assembly crossover, for symmetric tours.
name: edge_assembly
probability: null
children: null
