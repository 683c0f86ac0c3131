"""Inputs on which other schedulers chose the wrong victim, through `stowage explain`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from stowage.cli.main import main


@pytest.mark.parametrize(
    ("name", "victim"), [("pdb-empty-selector", "scratch/free"), ("victim-is-daemonset-pod", "default/web")]
)
def test_the_victim(name, victim):
    path = Path(__file__).with_name("inputs") / f"{name}.yaml"
    result = CliRunner().invoke(main, ["explain", "-f", str(path), "-o", "json"], catch_exceptions=False)
    assert json.loads(result.stdout)["pods"]["default/urgent"]["preemption"]["victims"] == [victim]
