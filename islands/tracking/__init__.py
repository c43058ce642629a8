"""Mirroring run folders to MLflow."""
