"""What servers really do wrong."""

import json
import math
import socket
import threading
import time

import pytest

from tests.support.asking import ask, check_connection
from tests.support.scripted_server import Completion, Fault, Raw, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.models import MemoryReplies, Request
from verbicl_core.records import ModelSettings


def run(server, prompts, store=None, concurrency=1, **options):
    requests = [Request(prompt, 10, **options) for prompt in prompts]
    model = ModelSettings("m", server.url)
    replies = dict(ask(model, requests, store or MemoryReplies(), concurrency=concurrency))
    return [replies[index] for index in range(len(requests))]


def in_turn(*answers):
    remaining = iter(answers)
    return lambda prompt: next(remaining)


def test_a_plain_call_sends_one_message_and_few_parameters():
    with ScriptedServer(str.upper) as server:
        [reply] = run(server, ["hello"], continues=False, opening="{")
    sent = {"model": "m", "max_tokens": 10, "temperature": 0.0, "seed": 0, "reasoning_effort": "none"}
    assert server.calls[0].body == {"messages": [{"role": "user", "content": "hello"}], **sent}
    assert (reply.text, reply.finish, reply.sent) == ("HELLO", "stop", sent)
    assert (reply.confidence, reply.usage.cost, reply.remark) == (None, None, "")


def test_confidence_is_the_geometric_mean_of_token_probabilities():
    with ScriptedServer(lambda prompt: Completion("xy", logprobs=(-1.0, -3.0))) as server:
        [reply] = run(server, ["a"], needs_confidence=True)
    assert reply.confidence == pytest.approx(math.exp(-2))


def test_refused_parameters_are_fixed_recorded_and_remembered():
    with ScriptedServer(str.upper, refuses=("max_tokens", "temperature", "logprobs")) as server:
        [first] = run(server, ["a"], needs_confidence=True)
        run(server, ["b"], needs_confidence=True)
    assert first.sent == {"model": "m", "max_completion_tokens": 10, "seed": 0, "reasoning_effort": "none"}
    assert server.prompts == ["a", "a", "a", "a", "b"]


def test_no_call_goes_without_a_limit():
    with ScriptedServer(str.upper, refuses=("max_tokens", "max_completion_tokens")) as server:
        [reply] = run(server, ["a"])
    assert (reply.finish, len(server.calls)) == ("failed", 2)


def test_choices_are_a_schema_until_the_server_refuses_it():
    with ScriptedServer(in_turn('{"label": "no"}', Fault(400, "No grammar support"), "yes", "no")) as server:
        replies = run(server, "abc", choices=("yes", "no"))
    schema = server.calls[0].body["response_format"]["json_schema"]
    assert schema["strict"]
    assert schema["schema"]["properties"]["label"]["enum"] == ["yes", "no"]
    assert ["response_format" in call.body for call in server.calls] == [True, True, False, False]
    assert [reply.text for reply in replies] == ['{"label": "no"}', "yes", "no"]


def test_one_bad_item_does_not_cost_the_others_their_schema():
    with ScriptedServer(lambda prompt: Fault(400) if prompt == "a" else "yes") as server:
        bad, good = run(server, "ab", choices=("yes", "no"))
    assert bad.finish == "failed"
    assert "response_format" in good.sent


@pytest.mark.parametrize("content", ["", None, "<think>Let me see"])
def test_reasoning_that_uses_the_limit_gets_more_room(content):
    with ScriptedServer(in_turn(Completion(content, "length"), "<think>So.</think>\nyes", "no")) as server:
        first, second = run(server, "ab")
    assert (first.text, first.finish, first.usage.calls, second.text) == ("yes", "stop", 2, "no")
    assert [call.body["max_tokens"] > 8000 for call in server.calls] == [False, True, True]


def test_reasoning_that_never_ends_is_not_an_empty_answer():
    with ScriptedServer(lambda prompt: Completion("", "length")) as server:
        [reply] = run(server, ["a"])
    assert (reply.finish, len(server.calls)) == ("length", 2)


@pytest.mark.parametrize("fault", [Fault(503), Fault(429, retry_after=None), Raw(status=None)])
def test_a_passing_fault_costs_one_more_call(fault):
    with ScriptedServer(in_turn("1", "2", fault, "3", "4", "5")) as server:
        replies = run(server, "abcde")
    assert [reply.text for reply in replies] == list("12345")
    assert len(server.calls) == 6


@pytest.mark.parametrize("concurrency", [1, 6])
def test_lasting_rate_limits_stop_the_run_and_a_resume_sends_only_the_rest(concurrency):
    store = MemoryReplies()
    with ScriptedServer(lambda prompt: prompt if prompt in "abc" else Fault(429, delay=0.02)) as server:
        with pytest.raises(UserError, match="keeps failing"):
            run(server, "abcdef", store, concurrency)
        assert len(store.replies) == 3
        server.answer = str.upper
        server.calls.clear()
        run(server, "abcdef", store, concurrency)
    assert sorted(server.prompts) == ["d", "e", "f"]


def test_calls_in_flight_fall_to_what_the_server_takes():
    room = threading.Semaphore(2)

    def answer(prompt):
        if not room.acquire(blocking=False):
            return Fault(429, retry_after=0.02)
        time.sleep(0.02)
        room.release()
        return "x"

    with ScriptedServer(answer) as server:
        replies = run(server, map(str, range(40)), concurrency=16)
    assert sum(reply.finish == "stop" for reply in replies) >= 38


@pytest.mark.parametrize(
    ("bad", "finish", "remark"),
    [
        (Fault(400, "Filtered", "content_filter"), "refused", "Filtered"),
        (Completion(None, refusal="I cannot"), "refused", "I cannot"),
        (Completion(None, "content_filter"), "refused", "filter"),
        (Fault(400, "max_tokens is too large: the maximum context length is 9"), "failed", "too long"),
        (Raw("<html>Sign in</html>"), "failed", "web page"),
        (Raw('{"error": {"message": "Upstream broke"}}'), "failed", "Upstream broke"),
        (Raw('{"choices": []}'), "failed", "200"),
        (Fault(500), "failed", "500"),
        (Fault(429, retry_after=3600), "failed", "429"),
    ],
)
def test_one_bad_item_leaves_the_rest(bad, finish, remark):
    store = MemoryReplies()
    with ScriptedServer(lambda prompt: bad if prompt == "b" else "x") as server:
        replies = run(server, "abc", store)
    assert [reply.finish for reply in replies] == ["stop", finish, "stop"]
    assert remark in replies[1].remark
    assert sum("failed" not in key for key in store.replies) == (2 if finish == "failed" else 3)


def test_a_broken_character_fails_only_its_item():
    with ScriptedServer(str.upper) as server:
        assert [reply.finish for reply in run(server, ["\ud83d", "b"])] == ["failed", "stop"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault(401), "needs a key"),
        (Fault(429, code="insufficient_quota"), "no quota"),
        (Fault(400, "API key not valid"), "needs a key"),
        (Fault(402), "no quota"),
        (Fault(404, code="model_not_found"), "does not serve a model called m"),
    ],
)
def test_a_fault_that_would_hit_every_item_stops_at_once(fault, message):
    with ScriptedServer(lambda prompt: fault) as server, pytest.raises(UserError, match=message):
        run(server, "abcde")
    assert len(server.calls) == 1


def test_an_unreachable_server_stops_the_run():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        model = ModelSettings("m", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        with pytest.raises(UserError, match="cannot be reached"):
            list(ask(model, [Request("a", 5)], MemoryReplies()))


def test_checking_the_connection_makes_one_call():
    with ScriptedServer(in_turn("OK", Fault(503, "Still loading"))) as server:
        model = ModelSettings("m", server.url)
        assert "without a key" in check_connection(model)
        with pytest.raises(UserError, match="Still loading"):
            check_connection(model)
    assert len(server.calls) == 2


def test_a_schema_is_sent_as_strict_until_the_server_refuses_it():
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
    plain, shaped = Request("a", 10), Request("a", 10, choices=("x",), schema=json.dumps(schema))
    store = MemoryReplies()
    with ScriptedServer(str.upper) as server:
        model = ModelSettings("m", server.url)
        list(ask(model, [plain, shaped, shaped], store, concurrency=1))
        server.refuses = ("response_format",)
        others = [Request(prompt, 10, schema=shaped.schema) for prompt in "bc"]
        replies = [reply for _, reply in ask(model, others, store, concurrency=1)]
    assert ["response_format" in call.body for call in server.calls] == [False, True, True, False, False]
    assert server.calls[1].body["response_format"] == {
        "type": "json_schema",
        "json_schema": {"name": "answer", "strict": True, "schema": schema},
    }
    assert [(reply.text, "response_format" in reply.sent) for reply in replies] == [
        ("B", False),
        ("C", False),
    ]
