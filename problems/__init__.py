"""Problems: data, energy, special operators, readers and pictures. No Ray, Hydra or MLflow."""
