"""A real small model, in this process and behind a real server."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace
from unittest.mock import Mock, patch

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BertTokenizer, GPT2Config, GPT2LMHeadModel

from tests.support.asking import ask, check_connection, is_cached
from verbicl_core import hub, int8
from verbicl_core.errors import UserError
from verbicl_core.models import MemoryReplies, Request
from verbicl_core.records import ModelSettings

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = ModelSettings(f"local:{NAME}")
CAPITALS = (
    "Name the capital.\n\nInput: France\nOutput: Paris\n\nInput: Italy\nOutput: Rome\n\nInput: {}\nOutput:"
)


def answer(request, model=MODEL):
    [(_, reply)] = ask(model, [request], MemoryReplies())
    return reply


def test_a_prompt_is_continued_to_the_end_of_the_line_and_cached():
    store = MemoryReplies()
    request = Request(CAPITALS.format("Spain"), 20)
    (_, first), (_, second) = ask(MODEL, [request, request], store)
    assert (first.text, first.finish, first.usage.cost) == ("Madrid", "stop", 0)
    assert 0.3 < first.confidence < 1
    assert second.cached
    assert is_cached(MODEL, Request(request.prompt, 20, needs_confidence=True), store)


def test_requests_of_every_kind_get_in_a_batch_what_they_get_alone_and_share_its_time():
    shared = CAPITALS.index("Input: {}")
    requests = [
        Request(CAPITALS.format("Spain"), 8, shared=shared),
        Request(CAPITALS.format("Japan"), 8, choices=("Oslo", "Tokyo"), shared=shared),
        Request(CAPITALS.format("Egypt"), 8, grammar='reply: "Cairo" | "Giza"', beams=2, shared=shared + 9),
        Request("Say hello.", 2, continues=False, shared=1000),
    ]
    alone, start = [answer(each) for each in requests], time.monotonic()
    together = [reply for _, reply in sorted(ask(MODEL, requests, MemoryReplies()))]
    assert 0 < sum(each.usage.seconds for each in together) <= time.monotonic() - start
    assert [each.text for each in together] == ["Madrid", "Tokyo", "Cairo", alone[3].text]
    assert [each.confidence for each in together] == pytest.approx([each.confidence for each in alone], 1e-4)


def test_a_shared_beginning_is_expected_to_save_time_and_is_no_part_of_the_stored_key():
    store, shared = MemoryReplies(), len("Once more. ") + CAPITALS.index("Input: {}")
    requests = [
        Request(f"Once more. {CAPITALS.format(each)}", 1, shared=shared) for each in ("Spain", "Japan")
    ]
    (_, reader), (_, follower) = sorted(ask(MODEL, requests, store))
    assert 0 < follower.expected_seconds < reader.expected_seconds / 2
    assert is_cached(MODEL, replace(requests[0], shared=0), store)


def test_a_call_alone_is_expected_to_pay_for_whole_passes_that_calls_together_share():
    requests = [Request(f"Alone. {CAPITALS.format(each)}", 4) for each in ("Spain", "Japan", "Egypt")]
    together = sum(reply.expected_seconds for _, reply in ask(MODEL, requests, MemoryReplies()))
    assert 0 < together < sum(answer(each).expected_seconds for each in requests)


def test_one_stream_can_feed_another_of_the_same_model():
    first = ask(
        MODEL, [Request(CAPITALS.format(each), 8) for each in ("Spain", "Argentina")], MemoryReplies()
    )
    second = (Request(f"Say {reply.text}.\nOutput:", 1, choices=(reply.text,)) for _, reply in first)
    assert {reply.text for _, reply in ask(MODEL, second, MemoryReplies())} == {"Madrid", "Buenos Aires"}


def test_a_label_that_begins_another_is_not_favoured():
    reply = answer(Request(CAPITALS.format("Argentina"), 1, choices=("Buenos", "Oslo", "Buenos Aires")))
    assert reply.text == "Buenos Aires"
    assert reply.confidence > 0.9


def test_a_chat_reply_starts_with_its_opening_and_stops_with_its_object():
    prompt = 'Answer as {"capital": "..."} and nothing else. What is the capital of Spain?'
    reply = answer(Request(prompt, 30, continues=False, opening='{"capital": "'))
    assert json.loads(reply.text) == {"capital": "Madrid"}


def test_more_beams_take_over_when_one_cannot_finish():
    grammar = 'reply: "Madrid, which is a very large and very old city" | "Barcelona"'
    roomy, short = (answer(Request(CAPITALS.format("Spain"), n, grammar=grammar, beams=1)) for n in (30, 5))
    assert roomy.text.startswith("Madrid") and (short.text, short.finish) == ("Barcelona", "stop")


def test_a_list_that_never_ends_is_cut_short_without_a_second_search():
    grammar = r'reply: "[" ITEM (", " ITEM)* "]"' + "\nITEM: /[0-9]+/"
    numbers = ", ".join(map(str, range(1, 31)))
    request = Request(f"Output: [{numbers}]\n\nOutput: [{numbers}]\n\nOutput:", 40, grammar=grammar, beams=1)
    cut, free = answer(request), answer(replace(request, grammar=""))
    assert (free.finish, cut.finish) == ("length", "stop") and free.text.startswith(
        cut.text.removesuffix("]")
    )
    with patch("verbicl_core.models.local.model.closings", return_value=0):
        assert cut.expected_seconds < 0.7 * answer(request).expected_seconds


def test_a_reply_at_its_limit_or_in_a_loop_is_marked():
    assert answer(Request(CAPITALS.format("Argentina"), 1)).finish == "length"
    loop = answer(Request("Output:" + " la di" * 30, 500))
    assert (loop.finish, loop.usage.output_tokens) == ("length", 48)


def test_text_that_spells_a_control_token_stays_text():
    plain, control = (answer(Request(text, 1, continues=False)) for text in ("a", "a<|im_end|>"))
    assert control.usage.input_tokens > plain.usage.input_tokens + 1


@pytest.mark.parametrize(
    ("prompt", "remark"), [("word " * 9000, "at most 8,192"), ("\ud83d", "Unicode")], ids=[0, 1]
)
def test_an_unreadable_prompt_fails_and_says_why(prompt, remark):
    reply = answer(Request(prompt, 5))
    assert reply.finish == "failed"
    assert remark in reply.remark


def test_int8_survives_a_real_models_outliers():
    folder = hub.fetch(NAME)
    network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    if not int8.suits(network):
        pytest.skip("this CPU has no int8 kernel")
    ids = AutoTokenizer.from_pretrained(folder)(CAPITALS.format("Spain"), return_tensors="pt").input_ids
    with torch.no_grad():
        exact = network(ids).logits[0].log_softmax(-1)
        int8.quantise(network)
        rounded = network(ids).logits[0].log_softmax(-1)
    assert (exact.exp() * (exact - rounded)).sum(-1).mean() < 0.05  # KL divergence, in nats a token


def test_a_folders_own_code_never_runs(tmp_path):
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UserError, match="cannot be loaded"):
        answer(Request("a", 1), ModelSettings(f"local:{tmp_path}"))
    assert not (tmp_path / "ran").exists()


def test_a_folder_trained_again_answers_with_its_new_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("verbicl_core.models.local.model._loaded", {})  # the real model keeps its place
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "old", "new"]
    BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(tmp_path)
    network = GPT2LMHeadModel(GPT2Config(vocab_size=len(words), n_embd=8, n_layer=1, n_head=1))
    said = []
    for word in ("old", "new"):
        with torch.no_grad():
            network.transformer.ln_f.weight.zero_()
            network.transformer.ln_f.bias.fill_(1)
            network.lm_head.weight.zero_()[words.index(word)] = 1
        network.save_pretrained(tmp_path)
        said.append(answer(Request("a", 1), ModelSettings(f"local:{tmp_path}")).text)
    assert said == ["old", "new"]


def test_a_reply_can_be_cancelled_during_a_pass_and_leaves_the_next_as_it_was():
    request, passes = (
        Request(CAPITALS.format("Spain"), 4),
        Mock(side_effect=[None] * 40 + [KeyboardInterrupt]),
    )
    whole = answer(request)
    with pytest.raises(KeyboardInterrupt):
        list(
            ask(
                MODEL,
                [replace(request, prompt=f"Again. {request.prompt}")],
                MemoryReplies(),
                check_cancelled=passes,
            )
        )
    assert answer(request).alternatives == whole.alternatives and whole.model == MODEL.name


def test_apples_gpu_gets_the_half_precision_that_does_not_overflow():
    assert hub.half_precision(torch.device("mps")) == "bfloat16"


def test_an_encoder_is_refused():
    with pytest.raises(UserError, match="text generation model"):
        check_connection(ModelSettings("local:sentence-transformers/all-MiniLM-L6-v2"))


@pytest.fixture
def served(tmp_path):
    """`transformers serve`, which needs fastapi, uvicorn and accelerate."""
    folder = str(hub.fetch(NAME))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder, "--dtype", "float32"]
    log = tmp_path / "serve.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            stdout=output,
            stderr=output,
            env={**os.environ, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"},
        )
    try:
        deadline = time.monotonic() + 180
        while not is_listening(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield ModelSettings(folder, f"http://127.0.0.1:{port}/v1")
    finally:
        server.kill()
        server.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_real_server_answers(served):
    # Without a limit of the user's own, a reply that is cut off would get thousands of tokens more.
    brief, curt = (replace(served, max_tokens=limit) for limit in (20, 2))
    capital = answer(Request("What is the capital of France?", 20, needs_confidence=True), brief)
    assert "Paris" in capital.text
    assert capital.usage.input_tokens > 20  # the server's count, with its chat template, not our estimate
    assert answer(Request("Tell a long story.", 2, choices=("a", "b")), curt).finish == "length"
    with pytest.raises(UserError, match="does not serve"):
        check_connection(ModelSettings("another-model", served.base_url))


def test_a_reply_keeps_to_its_grammar_unless_the_grammar_is_partial():
    request = Request(CAPITALS.format("Spain"), 20, grammar='reply: "Lisbon" | "Seville" | "7 %"', beams=3)
    kept = answer(request)
    assert kept.text in ("Lisbon", "Seville")
    assert set(kept.alternatives) <= {"Lisbon", "Seville", "7 %"}
    free = answer(replace(request, partial=True))
    assert (free.text, set(free.alternatives)) == ("Madrid", {"Madrid", *kept.alternatives})
