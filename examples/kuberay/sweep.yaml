# A sweep on a Ray cluster that grows from no workers, with MLflow beside it. It needs the KubeRay operator.
#   kubectl apply --filename sweep.yaml
#   kubectl port-forward service/mlflow 5000
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: results }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Gi } } }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: mlflow }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Gi } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: mlflow }
spec:
  strategy: { type: Recreate } # SQLite allows one server at a time
  selector: { matchLabels: { app: mlflow } }
  template:
    metadata: { labels: { app: mlflow } }
    spec:
      volumes: [{ name: store, persistentVolumeClaim: { claimName: mlflow } }]
      containers:
        - name: mlflow
          image: islands:0.3
          volumeMounts: [{ name: store, mountPath: /store }]
          env: [{ name: MLFLOW_DISABLE_TELEMETRY, value: "true" }]
          command: [mlflow, server, --host=0.0.0.0, --port=5000]
          args:
            - --backend-store-uri=sqlite:////store/mlflow.db
            - --artifacts-destination=/store/artifacts
            - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:* # it refuses any other name
---
apiVersion: v1
kind: Service
metadata: { name: mlflow }
spec: { selector: { app: mlflow }, ports: [{ port: 5000 }] }
---
apiVersion: ray.io/v1
kind: RayJob
metadata: { name: study }
spec:
  entrypoint: >-
    islands -m cluster=remote cluster.address=auto tracking.uri=http://mlflow:5000 output=/results/study
    problem=custom problem.source=/source/examples/swarm.py:distance stop.evaluations=1000 seed=1,2,3,4,5,6
  backoffLimit: 3 # a retry runs the same line, and so continues the sweep
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: { num-cpus: "0" }
      template:
        spec:
          volumes: [{ name: results, persistentVolumeClaim: { claimName: results } }]
          containers:
            - name: head
              image: islands:0.3
              volumeMounts: [{ name: results, mountPath: /results }]
              resources: { limits: { cpu: 2, memory: 4Gi } }
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: islands:0.3
                resources: { limits: { cpu: 4, memory: 8Gi } }
