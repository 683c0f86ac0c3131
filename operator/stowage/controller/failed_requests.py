"""What the operator says of requests to the API server that do not succeed."""

import math
import time

import structlog

from stowage.controller.metrics import Metrics
from stowage.kube.answers import Answer, Right

_REMINDER = 60.0

log = structlog.get_logger()


class FailedRequests:
    """Counts every failure, and logs each cause once a minute however many requests it fails."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._logged: dict[tuple[str, Right | None], float] = {}

    def __call__(self, right: Right, answer: Answer) -> None:
        if answer.stale:
            return
        self._metrics.api_errors.labels(*right, answer.status).inc()
        general, now = answer.transient or answer.status == 410, time.monotonic()
        key = answer.cause, None if general else right
        if now - self._logged.get(key, -math.inf) >= _REMINDER:
            self._logged[key] = now
            # Validation and admission may quote the object that they refuse.
            quotable = answer.forbidden or answer.status == 0 or right.verb in ("get", "list", "watch")
            detail = {"detail": answer.message} if quotable else {}
            level = log.info if answer.status == 410 else log.warning
            level(answer.cause, request=str(right), status=answer.status, **detail)
