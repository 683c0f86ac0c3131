"""The annotations by which users tell autoscalers to leave a pod or a node alone. We obey them too.

They are described in Karpenter's "Disruption" page and in the Cluster Autoscaler FAQ. Values are decoded as
any object, because a manifest written by hand may hold `true` where a server would hold `"true"`.
"""

import msgspec

from stowage.model.meta import Wire

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DO_NOT_EVICT = "karpenter.sh/do-not-evict"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


def _is_false(value: object) -> bool:
    return str(value).lower() == "false"


def _is_set(value: object) -> bool:
    """Any value but "false" protects. Karpenter also takes a duration, which we read as "true"."""
    return value is not None and not _is_false(value)


class PodProtection(Wire, frozen=True):
    do_not_disrupt: object = msgspec.field(default=None, name=DO_NOT_DISRUPT)
    do_not_evict: object = msgspec.field(default=None, name=DO_NOT_EVICT)
    safe_to_evict: object = msgspec.field(default=None, name=SAFE_TO_EVICT)

    def protected_by(self) -> str:
        """The annotation that forbids moving the pod, or an empty string."""
        if _is_set(self.do_not_disrupt):
            return DO_NOT_DISRUPT
        if _is_set(self.do_not_evict):
            return DO_NOT_EVICT
        return SAFE_TO_EVICT if _is_false(self.safe_to_evict) else ""


class NodeProtection(Wire, frozen=True):
    do_not_disrupt: object = msgspec.field(default=None, name=DO_NOT_DISRUPT)
    scale_down_disabled: object = msgspec.field(default=None, name=SCALE_DOWN_DISABLED)

    def protected_by(self) -> str:
        """The annotation that forbids removing the node, or an empty string."""
        if _is_set(self.do_not_disrupt):
            return DO_NOT_DISRUPT
        return SCALE_DOWN_DISABLED if _is_set(self.scale_down_disabled) else ""
