import pytest

from verbicl_core.models.hosted import model


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(model, "FIRST_PAUSE", 0.001)
