"""Choosing the predictors of a regression or a classifier: one bit for each."""
