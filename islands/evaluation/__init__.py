"""Scoring candidates, apart from the methods that propose them."""
