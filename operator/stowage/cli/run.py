"""`stowage run`: the operator."""

import gc
import os

import click

from stowage.controller.imports import quick_imports

_YOUNG_OBJECTS = 20_000
"""Allocations between collections. At Python's default, a burst would be scanned again and again."""


def _address(_context: click.Context, _parameter: click.Parameter, value: str) -> tuple[str, int]:
    host, colon, port = value.rpartition(":")
    if not (colon and port.isdecimal() and 0 < int(port) < 65536):
        raise click.BadParameter(f"{value!r} is not HOST:PORT, such as 127.0.0.1:8080, [::1]:8080 or :8080")
    return host.removeprefix("[").removesuffix("]"), int(port)


@click.command(context_settings={"show_default": True})
@click.option(
    "--listen",
    metavar="HOST:PORT",
    default="127.0.0.1:8080",
    callback=_address,
    help="Where to serve /metrics, /healthz and /readyz. With no host, every IPv4 and IPv6 address.",
)
@click.option(
    "--kubeconfig",
    metavar="FILE",
    help="By default KUBECONFIG, then the pod's ServiceAccount, then ~/.kube/config.",
)
@click.option("--context", metavar="NAME", help="The kubeconfig's context, if not its current one.")
@click.option(
    "--leader-elect/--no-leader-elect",
    default=True,
    help="Schedule only while holding the Lease. Two replicas without it overfill nodes.",
)
@click.option(
    "--lease-duration",
    metavar="SECONDS",
    type=click.IntRange(2, 3600),
    default=15,
    help="How long a standby waits for a leader that has stopped renewing the Lease.",
)
@click.option(
    "--watch-timeout",
    metavar="SECONDS",
    type=click.IntRange(1, 3600),
    default=60,
    help="The longest life of a watch, and so about the longest that a silent one goes unnoticed.",
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    help="The least level logged. debug adds a line for each attempt to schedule a pod.",
)
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="The form of a log line."
)
def run(
    listen: tuple[str, int],
    kubeconfig: str | None,
    context: str | None,
    leader_elect: bool,
    lease_duration: int,
    watch_timeout: int,
    log_level: str,
    log_format: str,
) -> None:
    """Schedule the pods that name `stowage` or a SchedulingPolicy, until SIGTERM."""
    if os.name == "nt":
        raise click.ClickException("the operator runs on Linux and macOS; the other commands work on Windows")
    gc.set_threshold(_YOUNG_OBJECTS)
    with quick_imports():  # Imported here so that `stowage --help` stays quick.
        import uvloop

        from stowage.controller import logs
        from stowage.controller.endpoints import ListenError
        from stowage.controller.head_start import Options
        from stowage.controller.start import start
        from stowage.kube.credentials import KubeError, Source

    logs.configure(log_level, log_format)
    options = Options(Source(kubeconfig, context), *listen, leader_elect, lease_duration, watch_timeout)
    try:
        uvloop.run(start(options))
    except (KubeError, ListenError) as error:
        raise click.ClickException(str(error)) from None
    except Exception:
        logs.log.critical("stopping after an internal error", exc_info=True)
        raise SystemExit(1) from None
