"""Annealing and parallel tempering."""
