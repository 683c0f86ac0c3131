# Four pods that start together, in one rack. The members are the pods of this Job.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      annotations:
        scheduling.stowage.io/gang-size: "4"
        scheduling.stowage.io/required-topology: example.com/rack
    spec:
      schedulerName: stowage
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/train
          resources:
            limits: {nvidia.com/gpu: 8}
