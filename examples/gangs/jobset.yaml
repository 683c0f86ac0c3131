# One gang of two Jobs. The name joins them, and the size counts the pods of both.
# Do not add dependsOn or an InOrder startupPolicy: the later Job's pods would never be created.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
spec:
  replicatedJobs:
    - name: coordinator
      replicas: 1
      template:
        spec:
          completions: 1
          parallelism: 1
          template:
            metadata:
              annotations:
                scheduling.stowage.io/gang: train
                scheduling.stowage.io/gang-size: "5"
            spec:
              schedulerName: stowage
              restartPolicy: Never
              containers:
                - name: main
                  image: example.com/train
                  resources:
                    limits: {cpu: 4}
    - name: workers
      replicas: 1
      template:
        spec:
          completions: 4
          parallelism: 4
          template:
            metadata:
              annotations:
                scheduling.stowage.io/gang: train
                scheduling.stowage.io/gang-size: "5"
                scheduling.stowage.io/preferred-topology: example.com/rack,example.com/block
            spec:
              schedulerName: stowage
              restartPolicy: Never
              containers:
                - name: main
                  image: example.com/train
                  resources:
                    limits: {nvidia.com/gpu: 8}
