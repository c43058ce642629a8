"""Sampling: independent ladders from the prior to the posterior."""
