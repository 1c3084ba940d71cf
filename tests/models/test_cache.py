"""The cache, the ledger and the order of work."""

import itertools
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from tests.support.asking import ask, is_cached
from tests.support.scripted_server import Completion, Fault, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.models import MemoryReplies, Reply, Request, backend_for
from verbicl_core.models.prices import price
from verbicl_core.records import ModelSettings, from_json, to_json


def requests(*prompts):
    return [Request(prompt, 10) for prompt in prompts]


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, verbicl_core.models; sys.exit(bool({'torch', 'openai'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_replies_come_in_finishing_order_with_their_indices():
    fast_was_seen = threading.Event()

    def answer(prompt):
        if prompt == "slow":
            fast_was_seen.wait(10)
        return prompt.upper()

    seen = []
    with ScriptedServer(answer) as server:
        for index, reply in ask(ModelSettings("m", server.url), requests("slow", "fast"), MemoryReplies()):
            seen.append((index, reply.text))
            fast_was_seen.set()
    assert seen == [(1, "FAST"), (0, "SLOW")]


def test_a_reply_is_bought_once_and_keeps_its_usage():
    store = MemoryReplies()
    with ScriptedServer(str.upper) as server:
        model = ModelSettings("m", server.url)
        assert not is_cached(model, Request("a", 10), store)
        first = dict(ask(model, requests("a", "a", "b", "a"), store))
        [(_, again)] = ask(model, requests("a"), store)
    assert sorted(server.prompts) == ["a", "b"]
    assert [first[index].cached for index in range(4)] == [False, True, False, True]
    assert again == replace(first[0], cached=True)
    assert again.usage.calls == 1
    assert is_cached(model, Request("a", 10), store)
    assert from_json(Reply, to_json(again)) == again


@pytest.mark.parametrize("change", [{"seed": 2}, {"name": "m2"}, {"temperature": 0.5}, {"max_tokens": 99}])
def test_other_settings_are_another_reply(change):
    store = MemoryReplies()
    with ScriptedServer(str.upper) as server:
        model = ModelSettings("m1", server.url, seed=1)
        list(ask(model, requests("a"), store))
        list(ask(replace(model, **change), requests("a"), store))
    assert len(server.calls) == 2
    assert server.calls[0].body != server.calls[1].body


def test_another_server_is_another_reply_but_another_price_name_is_not():
    store = MemoryReplies()
    with ScriptedServer(str.upper) as server, ScriptedServer(str.upper) as other:
        list(ask(ModelSettings("m", server.url), requests("a"), store))
        assert is_cached(
            ModelSettings("m", server.url + "/", price_name="gpt-6-sol"), Request("a", 10), store
        )
        assert not is_cached(ModelSettings("m", other.url), Request("a", 10), store)


@pytest.mark.parametrize("prompt", ["{}", "always the same"])
def test_an_endless_stream_is_read_only_a_little_ahead(prompt):
    counter = itertools.count()
    endless = (Request(prompt.format(number), 10) for number in counter)
    with ScriptedServer(lambda prompt: Completion("x", delay=0.05)) as server:
        answers = ask(ModelSettings("m", server.url), endless, MemoryReplies(), concurrency=2)
        next(answers)
        answers.close()
    assert next(counter) <= 8


@pytest.mark.parametrize("ending", ["closed", "interrupted", "fatal"])
def test_paid_replies_in_flight_are_stored_on_the_callers_thread(ending):
    all_sent = threading.Barrier(4, timeout=10)
    threads = set()

    class Store(MemoryReplies):
        def put(self, key, model, reply):
            threads.add(threading.current_thread())
            super().put(key, model, reply)

    def answer(prompt):
        all_sent.wait()
        if prompt == "first":
            return Fault(401) if ending == "fatal" else "quick"
        return Completion("paid", delay=0.2)

    store = Store()
    with ScriptedServer(answer) as server:
        answers = ask(ModelSettings("m", server.url), requests("first", *"abcdef"), store, concurrency=4)
        if ending == "fatal":
            with pytest.raises(UserError):
                list(answers)
        elif ending == "closed":
            next(answers)
            answers.close()
        else:
            next(answers)
            with pytest.raises(KeyboardInterrupt):
                answers.throw(KeyboardInterrupt())
    assert [reply.text for reply in store.replies.values()].count("paid") == 3
    assert len(server.calls) == 4
    assert threads == {threading.current_thread()}


def test_prices_belong_to_a_server():
    assert backend_for(ModelSettings()).price(1000, 1000) == 0
    openai = price(ModelSettings("gpt-6-luna"), 1000, 1000)
    assert 0 < price(ModelSettings("gpt-6-luna"), 1000, 1000, cached_tokens=900) < openai
    assert price(ModelSettings("no-such-model"), 1000, 1000) is None
    for url in ("http://localhost:8000/v1", "https://mine.openai.azure.com/openai/v1"):
        assert price(ModelSettings("gpt-6-luna", url), 1000, 1000) is None
        assert price(ModelSettings("mine", url, price_name="gpt-6-luna"), 1000, 1000) == openai


def test_a_reply_in_flight_is_stored_even_if_the_store_has_stopped_answering():
    arrived = threading.Event()

    class Withdrawn(MemoryReplies):
        asked = 0

        def get(self, key):
            self.asked += 1
            if self.asked == 1:
                return super().get(key)
            arrived.wait(200)
            released.set()
            raise UserError("The work has stopped.")

    def answer(prompt):
        arrived.set()
        released.wait(200)
        return "yes"

    store, released = Withdrawn(), threading.Event()
    with ScriptedServer(answer) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr("verbicl_core.models.hosted.backend.GRACE_SECONDS", 200)
        with pytest.raises(UserError, match="has stopped"):
            list(ask(ModelSettings("m", server.url), [Request("one", 5), Request("two", 5)], store))
    assert [each.text for each in store.replies.values()] == ["yes"]
