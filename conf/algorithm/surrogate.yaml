name: surrogate
