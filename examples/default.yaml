# Pack the pods that say `schedulerName: stowage`, and keep whole GPUs free where there are any.
# `make install` creates this policy on a cluster that has never had Stowage.
apiVersion: scheduling.stowage.io/v1alpha1
kind: SchedulingPolicy
metadata:
  name: stowage
spec:
  scoringStrategy:
    type: LeastStranded
