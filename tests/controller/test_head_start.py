"""The head start begins before the costly imports."""

import subprocess
import sys


def loaded_by(module):
    code = f"import sys, stowage.controller.{module}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_the_first_requests_wait_for_no_costly_import():
    assert not {"numpy", "pydantic", "prometheus_client", "stowage.engine"} & loaded_by("start")


def test_the_first_binding_waits_for_no_library_that_it_does_not_need():
    assert not {"aiohttp", "kopf", "kubernetes", "yaml"} & loaded_by("replica")
