"""Structured logs on standard error, one line a record, with our libraries' records among them."""

import logging
import sys

import structlog
from structlog.processors import JSONRenderer, KeyValueRenderer

log = structlog.get_logger()


def configure(level: str, form: str) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="time"),
        structlog.processors.format_exc_info,  # Without local variables, which may hold whole objects.
    ]
    render = JSONRenderer() if form == "json" else KeyValueRenderer(key_order=["time", "level", "event"])
    structlog.configure(
        [*shared, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=shared))
    # Libraries quote whole objects at their lower levels.
    logging.basicConfig(level=max(logging.WARNING, logging.getLevelName(level.upper())), handlers=[handler])
    # Kopf logs each failed request, in outages that we report once.
    logging.getLogger("kopf").setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)
