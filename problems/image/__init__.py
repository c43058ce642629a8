"""Restoring a noisy grey picture by minimising a Markov random field's energy."""
