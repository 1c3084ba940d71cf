"""What every back end promises, checked on a real small model and on a server over loopback."""

import itertools
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import pytest

from tests.support.scripted_server import ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.models import Backend, Cap, MemoryReplies, Metered, Request, RunContext, backend_for
from verbicl_core.records import ModelSettings, Price

CAPITALS = {"Spain": "Madrid", "Japan": "Tokyo", "Egypt": "Cairo"}


def request(country, **options):
    shown = "Input: France\nOutput: Paris\n\nInput: Italy\nOutput: Rome"
    return Request(f"Name the capital.\n\n{shown}\n\nInput: {country}\nOutput:", 8, **options)


def capital(prompt):
    return next((city for country, city in CAPITALS.items() if country in prompt), "OK")


@pytest.fixture(scope="module")
def backends():
    with ScriptedServer(capital) as server:
        yield {
            "hosted": backend_for(ModelSettings("scripted", server.url, price=Price(1, 2))),
            "local": backend_for(ModelSettings("local:HuggingFaceTB/SmolLM2-135M-Instruct")),
        }


@pytest.fixture(params=["hosted", "local"])
def backend(request, backends):
    return backends[request.param]


def test_every_back_end_is_checked(backends):
    assert set(map(type, backends.values())) == set(Backend.__subclasses__())


def test_each_request_gets_its_own_reply_at_the_back_ends_price_and_only_once(backend):
    context, requests = RunContext(), [*map(request, CAPITALS)]
    first = dict(backend.generate(requests, context))
    assert [(first[at].text, first[at].finish) for at in range(3)] == [(c, "stop") for c in CAPITALS.values()]
    for reply in first.values():
        assert reply.usage.calls == 1 and not reply.cached
        assert reply.usage.cost == backend.price(reply.usage.input_tokens, reply.usage.output_tokens)
        assert (reply.usage.cost > 0) == backend.capabilities.billed
        assert bool(reply.alternatives) == backend.capabilities.probabilities
    free = replace(context, replies=Metered(context.replies.store, Cap(0)))
    assert dict(backend.generate(requests, free)) == {at: replace(r, cached=True) for at, r in first.items()}


def test_what_it_ignores_does_not_split_the_cache_and_a_seed_does(backend):
    context = RunContext()
    ignored = {"schema": "{}"} if backend.capabilities.grammars else {"grammar": 'reply: "x"'}
    reseeded = backend_for(replace(backend.model, seed=1))
    asked = [
        (backend, request("Spain")),
        (backend, request("Spain", **ignored)),
        (reseeded, request("Spain")),
    ]
    cached = [reply.cached for each, one in asked for _, reply in each.generate([one], context)]
    assert cached == [False, True, False]


def test_a_bad_request_fails_alone_and_is_not_stored_as_an_answer(backend):
    context, requests = RunContext(), [request("\ud800"), request("Spain")]
    for _ in range(2):
        replies = dict(backend.generate(requests, context))
        assert (replies[0].finish, replies[0].cached, replies[1].text) == ("failed", False, "Madrid")
        assert "Unicode" in replies[0].remark


def test_an_endless_stream_is_read_only_a_little_ahead(backend):
    numbers = itertools.count()
    with closing(backend.generate((request("Spain") for _ in numbers), RunContext(concurrency=2))) as stream:
        assert len(list(itertools.islice(stream, 3))) == 3
    assert next(numbers) <= 12


def test_cancelling_stops_it_before_a_reply_is_bought(backend):
    store = MemoryReplies()
    context = RunContext(Metered(store), check_cancelled=Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        list(backend.generate([request("Spain")], context))
    assert not store.replies


def test_it_describes_itself_and_refuses_settings_that_cannot_work(backend):
    assert backend.identify(RunContext()) == backend.model
    assert backend.model.name in backend.check_connection(RunContext())
    assert backend.location.startswith(("on ", "at ")) and "source" in backend.fingerprint()
    assert backend.mean_tokens(["a b"]) < backend.mean_tokens(["a b c d e f"])
    with pytest.raises(UserError, match="temperature"):
        backend_for(replace(backend.model, temperature=3)).generate([], RunContext())
