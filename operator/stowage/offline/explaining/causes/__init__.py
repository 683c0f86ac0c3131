"""Why a pod waits, in terms of the objects that a person would have to change.

A verdict counts nodes by kube-scheduler's reasons, and says nothing if the pod fits. A cause names the claim,
the volume, the other pods or the controller behind that, and is shown first.
"""
