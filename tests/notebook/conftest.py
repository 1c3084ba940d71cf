import pytest

from tests.support import word_encoder
from tests.support.applying import labeller_at, parity
from tests.support.scripted_server import ScriptedServer
from verbicl_core.coverage import Encoder


@pytest.fixture(autouse=True)
def word_vectors(monkeypatch):
    monkeypatch.setattr(Encoder, "encode", word_encoder.word_vectors)


@pytest.fixture
def server():
    with ScriptedServer(parity) as running:
        yield running


@pytest.fixture
def labeller(server):
    """It says whether the number that ends a text is even or odd."""
    return labeller_at(server.url)
