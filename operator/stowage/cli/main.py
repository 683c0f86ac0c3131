"""The `stowage` command. A subcommand's module is imported only when it is asked for."""

import io
import os
import sys
from importlib import import_module

import click

# Columns are too short for threads to pay, and idle ones spin. NumPy reads this as it is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Pydantic would otherwise read the metadata of every installed package, in search of plugins.
os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
# On Windows libcurl has a second TLS library, which cannot read a kubeconfig's client certificate.
os.environ.setdefault("CURL_SSL_BACKEND", "openssl")

COMMANDS = ("run", "explain", "simulate", "plan", "policy", "doctor")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"stowage.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stowage-scheduler")
def main() -> None:
    """A secondary Kubernetes scheduler that packs tightly and explains each decision."""
    # On Windows, output that is piped or saved has a narrow encoding, which users' labels may not fit.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
