# Kubeflow Trainer creates a PodGroup for each TrainJob whose runtime has a coscheduling policy.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: gang
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  podGroupPolicy:
    coscheduling: {}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              template:
                spec:
                  schedulerName: stowage
                  containers:
                    - name: node
                      image: example.com/train
                      resources:
                        limits: {nvidia.com/gpu: 8}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: train
spec:
  runtimeRef:
    kind: TrainingRuntime
    name: gang
  trainer:
    numNodes: 4
