"""Deployments, as far as they say whether and how one of their pods can be replaced."""

from stowage.model.meta import Kind, Object, Record, Wire
from stowage.model.selectors import LabelSelector, Selector, selector_of


class Deployment(Record, frozen=True, kw_only=True):
    uid: str
    selector: Selector
    replicas: int
    surges: bool
    """Its strategy allows more pods than `replicas` for a while."""
    has_old_pods: bool
    """Some of its pods are of an old revision."""
    has_unseen_change: bool
    """Its controller has yet to see a change, which may be to the template or just to `replicas`."""
    progress_deadline_seconds: int

    @property
    def rolling_out(self) -> bool:
        return self.has_old_pods or self.has_unseen_change


class _RollingUpdate(Wire, frozen=True):
    max_surge: int | str = "25%"


class _Strategy(Wire, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: _RollingUpdate = _RollingUpdate()


class _Spec(Wire, frozen=True):
    selector: LabelSelector | None = None
    replicas: int = 1
    strategy: _Strategy = _Strategy()
    progress_deadline_seconds: int = 600


class _Status(Wire, frozen=True):
    observed_generation: int | None = None
    replicas: int = 0
    updated_replicas: int = 0


class _DeploymentObject(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


def _surges(strategy: _Strategy) -> bool:
    """A percentage is rounded up, so any but zero allows a pod (`ResolveFenceposts`, deployment_util.go)."""
    amount = str(strategy.rolling_update.max_surge).removesuffix("%")
    if not amount.isdecimal():
        raise ValueError("must be a number or a percentage - at `$.spec.strategy.rollingUpdate.maxSurge`")
    return strategy.type == "RollingUpdate" and int(amount) > 0


def _read(wire: _DeploymentObject) -> Deployment:
    meta, spec, status = wire.metadata, wire.spec, wire.status
    unseen_change = status.observed_generation is not None and status.observed_generation < meta.generation
    return Deployment(
        meta.key,
        uid=meta.uid,
        selector=selector_of(spec.selector),
        replicas=spec.replicas,
        surges=_surges(spec.strategy),
        has_old_pods=status.replicas > status.updated_replicas,
        has_unseen_change=unseen_change,
        progress_deadline_seconds=spec.progress_deadline_seconds,
    )


DEPLOYMENTS = Kind("Deployment", "apps/v1", "deployments", True, _DeploymentObject, _read)
