import pytest

from stowage.engine.planning import planner


@pytest.fixture(autouse=True)
def quick_plans(monkeypatch):
    """Time passes quickly here, so there are hundreds of plans. One attempt finds each."""
    monkeypatch.setattr(planner, "_MOST_ATTEMPTS", 1)
