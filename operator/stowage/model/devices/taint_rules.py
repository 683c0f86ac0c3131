"""DeviceTaintRules, by which an administrator taints devices without their driver."""

from stowage.model.devices.classes import StatedSelector
from stowage.model.meta import Kind, Object, Record, Wire
from stowage.model.taints import Taint


class RuleSelector(Wire, frozen=True):
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    device_class_name: str | None = None
    selectors: tuple[StatedSelector, ...] = ()


class _Spec(Wire, frozen=True):
    taint: Taint
    device_selector: RuleSelector | None = None


class RuleObject(Object, frozen=True):
    spec: _Spec


class TaintRule(Record, frozen=True):
    taint: Taint
    selector: RuleSelector | None
    """Without one, the rule taints nothing."""


def _read(wire: RuleObject) -> TaintRule:
    return TaintRule(wire.metadata.key, wire.spec.taint, wire.spec.device_selector)


TAINT_RULES = Kind(
    "DeviceTaintRule",
    "resource.k8s.io/v1",
    "devicetaintrules",
    False,
    RuleObject,
    _read,
    optional=True,
    older_versions=("v1beta2", "v1alpha3"),
)
"""Kubernetes 1.37 serves v1, 1.36 serves v1beta2, and 1.34 and 1.35 serve v1alpha3."""
