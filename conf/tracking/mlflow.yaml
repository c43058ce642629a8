name: mlflow
uri: null # else MLFLOW_TRACKING_URI, else mlflow.db in the working folder
experiment: null # islands
