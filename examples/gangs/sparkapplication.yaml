# Run the Spark operator with --enable-batch-scheduler and --kube-scheduler-names=stowage. Its PodGroup has
# minMember 1, and the driver and all executors in minResources.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: etl
spec:
  type: Python
  mode: cluster
  image: example.com/etl
  mainApplicationFile: local:///app/main.py
  sparkVersion: 4.0.0
  batchScheduler: stowage
  driver:
    cores: 4
  executor:
    instances: 4
    cores: 90
