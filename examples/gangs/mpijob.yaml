# Run the MPI operator with --gang-scheduling=stowage. It then creates a PodGroup for the launcher and the
# workers, and sets their schedulerName. With launcherCreationPolicy WaitForWorkersReady, also set
# runPolicy.schedulingPolicy.minAvailable to the number of workers.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: train
spec:
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: example.com/train
              resources:
                limits: {cpu: 4}
    Worker:
      replicas: 4
      template:
        metadata:
          annotations:
            scheduling.stowage.io/required-topology: example.com/rack
        spec:
          containers:
            - name: worker
              image: example.com/train
              resources:
                limits: {nvidia.com/gpu: 8}
