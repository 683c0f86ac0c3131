# Each of the two groups, a leader and a worker, is a gang of its own. Give them no gang name.
# Keep the default startupPolicy, LeaderCreated, and do not use the exclusive-topology annotation:
# otherwise the workers are created only after their leader has been placed.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: llm
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      metadata:
        annotations:
          scheduling.stowage.io/gang-size: "2"
          scheduling.stowage.io/required-topology: example.com/rack
      spec:
        schedulerName: stowage
        containers:
          - name: main
            image: example.com/serve
            resources:
              limits: {nvidia.com/gpu: 8}
