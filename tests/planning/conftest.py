import pytest

from tests.offline.conftest import Command


@pytest.fixture
def plan(tmp_path):
    return Command("plan", tmp_path)


@pytest.fixture
def simulate(tmp_path):
    return Command("simulate", tmp_path)
