import pytest

from tests.support import word_encoder
from verbicl_core.coverage import Encoder
from verbicl_core.store.jobs import take
from verbicl_core.workflow import jobs
from verbicl_core.workflow.worker import run_job


@pytest.fixture
def word_vectors(monkeypatch):
    monkeypatch.setattr(Encoder, "encode", word_encoder.word_vectors)


@pytest.fixture
def no_worker(monkeypatch):
    monkeypatch.setattr(jobs, "_ensure_worker", lambda project, lane: None)


@pytest.fixture
def jobs_at_once(monkeypatch):
    """In this process, where the encoder can be a stand-in."""

    def work(project, lane):
        with project.write() as db:
            job = take(db, lane)
        run_job(project.path, job)

    monkeypatch.setattr(jobs, "_ensure_worker", work)
