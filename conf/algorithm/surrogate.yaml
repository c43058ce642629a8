# A model of the evaluations so far chooses among candidates. `islands keys surrogate` lists its keys and their defaults.
name: surrogate
