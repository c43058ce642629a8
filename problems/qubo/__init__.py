"""Quadratic unconstrained binary optimisation, and Ising models."""
