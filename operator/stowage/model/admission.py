"""Admission webhooks and policies, of which we read only whether they could refuse a pod's deletion.

Selectors, conditions and bindings can only narrow a rule, so they are ignored.
Upstream: `Matcher` in `admission/plugin/webhook/predicates/rules`.
"""

from stowage.model.meta import Kind, Object, Record, Wire


class Admission(Record, frozen=True):
    guards_pods: bool
    """Whether it may be asked about the deletion of some pod."""


class _Rule(Wire, frozen=True):
    operations: frozenset[str] = frozenset()
    api_groups: frozenset[str] = frozenset()
    resources: frozenset[str] = frozenset()

    def covers_pod_deletion(self) -> bool:
        return bool(
            self.operations & {"DELETE", "*"}
            and self.api_groups & {"", "*"}
            and self.resources & {"pods", "pods/*", "*", "*/*"}
        )


class _Webhook(Wire, frozen=True):
    rules: tuple[_Rule, ...] = ()


class _Constraints(Wire, frozen=True):
    resource_rules: tuple[_Rule, ...] = ()


class _PolicySpec(Wire, frozen=True):
    match_constraints: _Constraints = _Constraints()


class _AdmissionObject(Object, frozen=True):
    """A configuration of webhooks has the first field, and a policy the second."""

    webhooks: tuple[_Webhook, ...] = ()
    spec: _PolicySpec = _PolicySpec()


def _read(wire: _AdmissionObject) -> Admission:
    rules = [rule for webhook in wire.webhooks for rule in webhook.rules]
    rules += wire.spec.match_constraints.resource_rules
    return Admission(wire.metadata.key, any(rule.covers_pod_deletion() for rule in rules))


KINDS = tuple(
    Kind(name, "admissionregistration.k8s.io/v1", plural, False, _AdmissionObject, _read)
    for name, plural in (
        ("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
        ("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
    )
)
"""A MutatingAdmissionPolicy is never asked about a deletion."""
