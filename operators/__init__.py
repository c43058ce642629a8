"""Search spaces and what acts on them. Nothing here knows of Ray, Hydra or MLflow."""
