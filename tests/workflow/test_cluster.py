"""A real scheduler and two worker processes, all on loopback."""

import os
import signal
import threading

import pytest

from tests.support.applying import labeller_at, numbered_texts, parity
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.models import CapReached
from verbicl_core.workflow.applying import checkpoint, label_file

distributed = pytest.importorskip("distributed")

TEXTS, CONCURRENCY = 24, 2


@pytest.fixture(scope="module")
def server():
    with ScriptedServer(parity) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    """Without a host, Dask would look for its address by way of a public one."""
    with (
        pytest.MonkeyPatch.context() as patch,
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            env={"OPENAI_API_KEY": "the-workers-key", "OPENAI_BASE_URL": server.url},
        ) as cluster,
        distributed.Client(cluster) as connected,
    ):
        patch.setattr(checkpoint, "SIZE", 5)
        yield connected


@pytest.fixture
def run(client, server, tmp_path):
    """Labels the file on the cluster. `run.expected` is what one process writes."""
    source, labeller = numbered_texts(tmp_path / "in.txt", range(TEXTS)), labeller_at(server.url)

    def run(**options):
        address, target = client.scheduler.address, tmp_path / "cluster.csv"
        label_file(labeller, source, target, scheduler=address, concurrency=CONCURRENCY, **options)
        return target.read_bytes()

    server.answer = parity
    run.expected = label_file(labeller, source, tmp_path / "here.csv").file.read_bytes()
    server.calls.clear()
    return run


def test_the_output_is_one_processs_and_the_key_is_the_workers(run, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-commands-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert run() == run.expected
    assert [call.headers["authorization"] for call in server.calls] == ["Bearer the-workers-key"] * TEXTS


def test_one_cap_covers_both_workers_and_the_work_resumes(run, server):
    with pytest.raises(CapReached):
        run(cap=0.002)
    tokens = sum(len(prompt.encode()) // 4 + 1 + len(parity(prompt)) // 4 + 1 for prompt in server.prompts)
    assert 0 < len(server.calls) < TEXTS and tokens / 1e6 <= 0.002
    assert run(cap=1) == run.expected and len(server.calls) == TEXTS


def test_a_workers_fault_reaches_the_user_and_loses_no_reply(run, server):
    server.answer = lambda prompt: Fault(401) if "visit 12" in prompt else parity(prompt)
    with pytest.raises(UserError, match=r"On the worker .* key"):
        run()
    server.answer = parity
    assert run() == run.expected and len(server.calls) == TEXTS + 1


def test_ctrl_c_makes_the_workers_hang_up(run, server):
    gate, held = threading.Event(), []

    def answer(prompt):
        if "visit 0" in prompt and not gate.is_set():
            held.append(prompt)
            gate.wait(200)
            held.clear()
        return parity(prompt)

    def interrupt(stage, done, total):
        if stage == "Predicting" and done and held:
            raise KeyboardInterrupt

    server.answer = answer
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    assert held
    gate.set()
    assert run() == run.expected


def test_a_worker_killed_midway_changes_nothing(run, server, client):
    victim, first = min(client.run(os.getpid).values()), threading.Lock()

    def answer(prompt):
        if len(server.calls) >= 7 and first.acquire(blocking=False):
            os.kill(victim, signal.SIGKILL)
        return parity(prompt)

    server.answer = answer
    assert run(cap=1) == run.expected and first.locked()
    # A reply may be lost in flight, or on its way to the store.
    assert TEXTS <= len(server.calls) <= TEXTS + CONCURRENCY
