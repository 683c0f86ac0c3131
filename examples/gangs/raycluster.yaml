# Run KubeRay with --batch-scheduler=scheduler-plugins. It gives every pod the schedulerName
# scheduler-plugins-scheduler, so Stowage needs a policy of that name, and scheduler-plugins must not be running.
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata:
  name: scheduler-plugins-scheduler
spec:
  scoringStrategy:
    type: LeastStranded
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
  labels:
    ray.io/gang-scheduling-enabled: "true"
spec:
  headGroupSpec:
    template:
      spec:
        containers:
          - name: head
            image: example.com/ray
            resources:
              limits: {cpu: 4}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 4
      template:
        spec:
          containers:
            - name: worker
              image: example.com/ray
              resources:
                limits: {nvidia.com/gpu: 8}
