"""Replies, errors and bills that differ from one provider to another."""

import json
import math
import threading
import time
from email.utils import formatdate

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.asking import ask, check_connection
from tests.support.dialects import VLLM, Gemini, Groq, LlamaCpp, LMStudio, Ollama, OpenAI
from tests.support.scripted_server import Completion, Fault, Raw, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.models import Cap, CapReached, MemoryReplies, Metered, Request
from verbicl_core.models.hosted import faults
from verbicl_core.models.hosted.responses import answer_confidence
from verbicl_core.models.hosted.truncation import was_cut
from verbicl_core.models.prices import price
from verbicl_core.models.servers import likely_address
from verbicl_core.models.spending import parse_dollars
from verbicl_core.records import ModelSettings, Price

CHOICES = {"choices": ("yes", "no")}


def run(server, prompts, store=None, concurrency=1, settings=None, **options):
    model = ModelSettings(server.dialect.model if server.dialect else "m", server.url, **settings or {})
    requests = [Request(prompt, 1024, **options) for prompt in prompts]
    replies = dict(ask(model, requests, store or MemoryReplies(), concurrency=concurrency))
    return [replies[index] for index in range(len(requests))]


def in_turn(*answers):
    remaining = iter(answers)
    return lambda prompt: next(remaining)


def completion(message, finish="stop", **more):
    return Raw(json.dumps({"choices": [{"message": message, "finish_reason": finish, **more}]}))


def test_thinking_that_only_the_total_counts_is_paid_for_within_the_cap():
    gemini, cap = Gemini(), Cap(0.05)
    gemini.thinking = 4000  # more than the limit that is sent
    with ScriptedServer(lambda prompt: "yes", dialect=gemini) as server, pytest.raises(CapReached):
        run(server, map(str, range(99)), Metered(MemoryReplies(), cap), 8, {"price": Price(0, 2.5)})
    assert 0.02 < gemini.billed["output"] * 2.5 / 1e6 == pytest.approx(cap.spent) and cap.spent <= 0.05


def test_cache_writes_are_priced_and_then_turned_off():
    listed = ModelSettings("gpt-6-luna")
    assert price(listed, 1000, 0, cache_write_tokens=1000) == pytest.approx(1.25 * price(listed, 1000, 0))
    with ScriptedServer(lambda prompt: "yes", dialect=OpenAI()) as server:
        server.dialect.least_cached = 1
        [known] = run(server, "a", settings={"price": Price(1e6, 0)})
        server.dialect.model = "a-deployment"
        first, second = run(server, "ab", settings={"price": Price(1e6, 0)})
    assert [reply.usage.cost for reply in (known, first, second)] == [1, 1.25, 1]


def test_a_model_reasons_as_little_as_it_can_unless_it_is_told_otherwise():
    with ScriptedServer(lambda prompt: "yes", dialect=OpenAI()) as server:
        [plain] = run(server, "a", store := MemoryReplies(), needs_confidence=True)
        [high] = run(server, "a", store, settings={"reasoning_effort": "high"}, needs_confidence=True)
        with pytest.raises(UserError, match='does not take the reasoning effort "max"'):
            run(server, "a", settings={"reasoning_effort": "max"})
    assert plain.confidence and (plain.sent["temperature"], plain.usage.output_tokens) == (0, 1)
    assert high.sent["reasoning_effort"] == "high" and not high.cached
    with ScriptedServer(lambda prompt: "yes", dialect=Groq()) as server:
        assert [reply.sent["reasoning_effort"] for reply in run(server, "ab")] == ["low", "low"]
    with ScriptedServer(lambda prompt: "yes", refuses=["reasoning_effort"]) as server:
        assert len(run(server, "ab")) == 2 and server.prompts == ["a", "a", "b"]


@pytest.mark.parametrize(
    "cut",
    [
        Completion('[{"text":"Ri', "length"),
        Completion(None),
        completion({"content": "", "reasoning_content": "Let me"}),
        completion({"content": [{"type": "thinking", "thinking": []}]}, "model_length"),
        Fault(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
@pytest.mark.parametrize(("dialect", "needed"), [(VLLM, 5000), (Groq, 4000)])
def test_a_reply_that_is_cut_off_gets_more_room_that_fits_and_is_never_final(cut, dialect, needed):
    prompt, store = "word " * 2400, MemoryReplies()
    with ScriptedServer(lambda prompt: cut, dialect=dialect()) as server:
        server.dialect.reshape = lambda call, body, message: None
        assert run(server, [prompt], store)[0].finish == "length"
        server.answer = lambda prompt: "yes" if server.calls[-1].limit >= needed else cut
        [reply] = run(server, [prompt], store)
    assert (reply.text, reply.finish) == ("yes", "stop")


def test_a_limit_that_does_not_fit_beside_the_prompt_is_lowered():
    with ScriptedServer(lambda prompt: "yes", dialect=VLLM()) as server:
        fits, too_long = run(server, ["word " * 6200, "word " * 6600])
    assert (fits.text, too_long.finish) == ("yes", "failed") and "too long" in too_long.remark


def test_more_room_is_not_bought_for_a_loop_or_beyond_the_users_own_limit():
    store = MemoryReplies()
    with ScriptedServer(lambda prompt: Completion(prompt, "length")) as server:
        for _ in range(2):
            [loop] = run(server, ["(and " * 800], store)
        [limited] = run(server, ["short"], store, settings={"max_tokens": 5})
    assert "repeating" in loop.remark and limited.finish == "length" and len(server.calls) == 2


def test_thinking_is_read_as_the_answer_only_when_it_is_the_schemas_json():
    with ScriptedServer(lambda prompt: prompt, dialect=LMStudio()) as server:
        answer, musing = run(server, ['{"label": "no"}', "Perhaps no"], **CHOICES)
    assert (answer.text, musing.text, musing.finish) == ('{"label": "no"}', "", "length")


@pytest.mark.parametrize(
    ("logprobs", "confidence"),
    [
        ({"content": [{"token": "y", "logprob": None}, {"token": "es", "logprob": -1}]}, math.exp(-1)),
        ({"content": [None, {"token": "yes", "logprob": "-inf"}]}, None),
        ({"content": None}, None),
        ([], None),
    ],
)
def test_unreadable_log_probabilities_never_cost_the_answer(logprobs, confidence):
    with ScriptedServer(lambda prompt: completion({"content": "yes"}, logprobs=logprobs)) as server:
        [reply] = run(server, "a", needs_confidence=True)
    assert (reply.text, reply.confidence) == ("yes", confidence)


@pytest.mark.parametrize(
    ("before", "answer", "after"),
    [
        (["```", "json", "\n", '{"', "label", '":', ' "'], ["posit", "ive"], ['"}', "\n```"]),
        (["Sure", ": ", '{"', "entities", '":'], ["[]"], ["}"]),
        (["Label", ":"], [" café"], ["\n"]),
        (["```\n"], ["city", '("', "x", '")'], ["\n```"]),
    ],
)
def test_confidence_counts_only_the_answers_tokens(before, answer, after):
    tokens = [(each.encode(), -3.0) for each in ["<think>", "positive", "</think>", *before]]
    tokens += [(each.encode(), math.log(0.94)) for each in answer] + [(e.encode(), -3.0) for e in after]
    assert answer_confidence("".join(before + answer + after), tokens) == pytest.approx(0.94)


@given(st.text('ab"{}[]:`\n é'), st.lists(st.tuples(st.binary(max_size=4), st.none() | st.floats(-99, 1))))
def test_confidence_is_a_probability_whatever_the_tokens(text, tokens):
    assert 0 <= (answer_confidence(text, tokens) or 0) <= 1


def test_a_prompt_that_the_server_cut_is_not_stored_and_a_longer_context_mends_it():
    store, prompts = MemoryReplies(), [f"{n} " + "The tap leaks. " * 1200 for n in range(9)]
    with ScriptedServer(lambda prompt: "yes", dialect=Ollama()) as server:
        with pytest.raises(UserError, match=r"read 2,048 tokens.*OLLAMA_CONTEXT_LENGTH"):
            run(server, prompts, store)
        assert len(server.calls) == 3
        server.dialect.context = 8192
        assert not any(reply.cached or reply.remark for reply in run(server, prompts, store))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("Достопримечательности города ", 4), ("=" * 79 + "\n", 2), ("x" + " " * 60, 2), ("สวัสดีครับ ", 3)],
)
def test_a_prompt_of_long_tokens_is_not_taken_for_one_that_was_cut(text, tokens):
    assert not was_cut(text * 500, tokens * 500)


def test_slots_that_share_a_context_get_fewer_calls_at_once():
    room, all_sent = threading.Semaphore(1), threading.Barrier(4, timeout=60)
    full = Fault(500, "Context size has been exceeded.", retry_after=None)

    def answer(prompt):
        if len(server.calls) <= 4:
            all_sent.wait()
            return full
        if prompt == "never fits" or not room.acquire(blocking=False):
            return full
        time.sleep(0.005)
        room.release()
        return "yes"

    with ScriptedServer(answer) as server:
        *fitting, alone = run(server, [*"abcdefghijkl", "never fits"], concurrency=4)
    assert {reply.text for reply in fitting} == {"yes"} and "longer one" in alone.remark


@pytest.mark.parametrize(
    "fault", [Fault(400, "Failed to validate JSON.", "json_validate_failed"), Fault(400)]
)
def test_one_bad_generation_costs_no_other_call_its_schema(fault):
    def answer(prompt):
        return fault if prompt == "a" and "response_format" in server.calls[-1].body else "yes"

    with ScriptedServer(answer) as server:
        bad, *others = run(server, "abc", **CHOICES)
    assert bad.text == "yes" and all("response_format" in reply.sent for reply in others)


def test_a_chosen_effort_stays_when_it_is_only_the_reason_for_a_refusal():
    refusal = Fault(400, "With reasoning_effort set, temperature must be 1.")
    with ScriptedServer(in_turn(refusal, "yes")) as server:
        [reply] = run(server, "a", settings={"reasoning_effort": "high"})
    assert "reasoning_effort" in reply.sent and "temperature" not in reply.sent


def test_a_parameter_that_is_refused_without_a_reason_is_found_and_the_others_are_kept():
    with ScriptedServer(lambda p: Fault(400) if "reasoning_effort" in server.calls[-1].body else p) as server:
        replies = run(server, "abcde", **CHOICES)
    assert all("response_format" in reply.sent for reply in replies) and server.prompts[-2:] == ["d", "e"]


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        ([{"error": {"message": "Quota exceeded. Please retry in 58.5s."}}], {}, 58.5),
        ([{"error": {"message": "Exhausted", "details": [{"retryDelay": "58s"}]}}], {}, 58),
        ({"error": {"message": "Please try again in 1m2.5s."}}, {}, 62.5),
        ({"error": {"message": "Please try again in 20ms."}}, {}, 0.02),
        ({"error": {"message": "Try again in 9s"}}, {"retry-after": "3"}, 3),
        ({}, {"retry-after": formatdate(0, usegmt=True)}, 0),
    ],
)
def test_a_pause_is_read_wherever_the_server_puts_it(body, headers, seconds):
    fault = faults.Fault.from_response(httpx2.Response(429, json=body, headers=headers), str)
    assert fault.is_transient and fault.retry_after == pytest.approx(seconds) and "{'" not in str(fault)


@pytest.mark.parametrize(
    ("fault", "message", "calls"),
    [
        (Fault(400, "You have reached your specified API usage limits."), "no quota", 1),
        (Gemini.error(429, "Exceeded", [{"quotaId": "GenerateRequestsPerDayPerProject"}]), "no quota", 1),
        (Raw('{"error": {"code": 402, "message": "Insufficient credits"}}'), "no quota", 1),
        (Fault(400, "This account is suspended."), "keeps failing.*suspended", 14),
    ],
)
def test_a_fault_of_the_account_stops_the_run_early(fault, message, calls):
    with ScriptedServer(lambda prompt: fault) as server, pytest.raises(UserError, match=message):
        run(server, map(str, range(100)), **CHOICES)
    assert len(server.calls) <= calls


@pytest.mark.parametrize("status", [400, 500])
def test_bad_items_in_a_row_do_not_stop_the_rest(status):
    with ScriptedServer(lambda prompt: Fault(status) if prompt.isdigit() else "yes") as server:
        assert run(server, "a1234567b")[-1].text == "yes"


@pytest.mark.parametrize(("greeting", "tried"), [("OK", 30), (Fault(500), 3)])
def test_a_server_that_fails_on_every_item_stops_the_run(greeting, tried):
    server = ScriptedServer(lambda prompt: Fault(500) if prompt.isdigit() else greeting)
    with server, pytest.raises(UserError, match="keeps failing"):
        run(server, map(str, range(100)))
    assert len(set(filter(str.isdigit, server.prompts))) == tried


@pytest.mark.parametrize("path", ["", "/v1/chat/completions", "/chat/completions/", "/v1/v1", "/v1/models"])
def test_a_wrong_address_is_not_blamed_on_the_model(path):
    with ScriptedServer(str.upper) as server, pytest.raises(UserError, match=f"is probably {server.url}\\."):
        check_connection(ModelSettings("m", server.url.removesuffix("/v1") + path))


def test_a_providers_address_is_known():
    assert likely_address(ModelSettings("m", "https://api.groq.com/v1")) == "https://api.groq.com/openai/v1"
    assert likely_address(ModelSettings("m")) is None


def test_a_wrong_name_brings_the_servers_own():
    with ScriptedServer(lambda prompt: Fault(404, "model 'frist' not found"), dialect=Ollama()) as server:
        with pytest.raises(UserError, match=r"does not serve.*closest names are llama3\.1:8b"):
            check_connection(ModelSettings("frist", server.url))
        server.answer, server.dialect = str.upper, LlamaCpp()
        server.dialect.once("context full")
        assert check_connection(ModelSettings("default", server.url)).startswith("default (first.gguf)")


def test_a_sum_of_money_is_read_as_it_was_meant_or_refused():
    assert list(map(parse_dollars, ["0,50", "$2", " 1.5 ", ",5", "0,125", "12,5"])) == [
        0.5,
        2,
        1.5,
        0.5,
        0.125,
        12.5,
    ]
    for typed in ("1,000", "1.000,50", "1,000.50", "-1", "nan", "1e3", "5 €", "1 000", ""):
        with pytest.raises(UserError, match="not a plain sum"):
            parse_dollars(typed)
