import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import httpx2
import jsonschema
import pytest

from tests.support.applying import labeller_at, parity
from tests.support.projects import fallible
from tests.support.scripted_server import Completion, Fault, ScriptedServer
from tests.support.serving import SAMPLES, sample_labels, sample_predictor, served
from verbicl_core import Labeller
from verbicl_core.errors import UserError
from verbicl_core.predictors.student.predictor import StudentPredictor, TrainedStudent, _loaded
from verbicl_core.records import Answer, Example, Prediction
from verbicl_core.server import batcher, listening
from verbicl_core.server.access import token_from_environment
from verbicl_core.server.batcher import Batcher
from verbicl_core.server.messages import Limits, Refusal

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def model():
    with ScriptedServer(parity) as running:
        yield running


@pytest.fixture
def predictor(model):
    return labeller_at(model.url).predictor


def post(client, *texts, **options):
    return client.post("/label", json={"texts": texts}, **options)


def labels(response):
    return [each["label"] for each in response.raise_for_status().json()["predictions"]]


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def held(model, word):
    """Makes the model keep back its reply to a text with this word. Returns when it has it, and its release."""
    arrived, released = threading.Event(), threading.Event()

    def answer(prompt):
        if word in prompt:
            arrived.set()
            released.wait(120)
        return parity(prompt)

    model.answer = answer
    return arrived, released


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_kind_answers_as_its_labeller_does_and_as_its_description_says(sample):
    texts = [each.example.text for each in sample_labels(sample, "test")[:8]]
    with (
        ScriptedServer(fallible(sample)) as model,
        served(predictor := sample_predictor(sample, model.url)) as client,
    ):
        assert not model.calls
        reply, described = post(client, *texts), client.get("/openapi.json").json()
        expected = Labeller(predictor).label(texts)
    assert labels(reply) == [each.answer.label if each.answer else None for each in expected] and any(
        labels(reply)
    )
    assert [each["confidence"] for each in reply.json()["predictions"]] == [
        each.confidence for each in expected
    ]
    schema = described["paths"]["/label"]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
    checker = jsonschema.Draft202012Validator(schema | {"components": described["components"]})
    checker.validate(reply.json())
    assert not checker.is_valid(
        reply.json() | {"predictions": [reply.json()["predictions"][0] | {"label": 7}]}
    )


def test_odd_texts_keep_their_places_and_a_reply_is_bought_once(model, predictor):
    model.answer = lambda prompt: Completion("neither") if "Odd one" in prompt else parity(prompt)
    texts = [
        "Visit 1",
        " \n",
        "Visit 1",
        "\0 🌧 \u202e 2",
        {"text": "Visit 3", "context": {"shop": "Oslo"}},
        "Odd one",
    ]
    with served(predictor) as client:
        first, again = post(client, *texts), post(client, *texts)
        assert labels(post(client)) == [] and client.get("/").json()["spent"] > 0
    assert labels(first) == ["odd", None, "odd", "even", "odd", None] and first.json() == again.json()
    assert [each["status"] for each in first.json()["predictions"]] == [
        "ok",
        "empty",
        "ok",
        "ok",
        "ok",
        "invalid",
    ]
    assert len(model.calls) == 4 and sum("Oslo" in prompt for prompt in model.prompts) == 1


def test_a_bad_request_is_told_what_is_wrong_and_asks_no_model(model, predictor, caplog):
    with served(predictor, limits=Limits(texts=2, characters=20, megabytes=1)) as client:
        for body, expected, says in [
            (b"", (400, "not_json"), '{"texts"'),
            (b"\xff\xfe", (400, "not_json"), "UTF-8"),
            (b'{"texts": ["private \\ud800"]}', (400, "not_json"), "UTF-8"),
            (b"[" * 100_000, (400, "not_json"), "JSON"),
            (b'["private"]', (422, "wrong_shape"), "The body"),
            (b'{"text": "private"}', (422, "wrong_shape"), "texts: Field required"),
            (b'{"texts": "private"}', (422, "wrong_shape"), "texts: "),
            (b'{"texts": ["private", null]}', (422, "wrong_shape"), "texts[1]: "),
            (b'{"texts": [{"text": 1}]}', (422, "wrong_shape"), "texts[0].text: "),
            (b'{"texts": ["a", "b", "c"]}', (413, "too_large"), "--max-texts"),
            (b'{"texts": ["a", "private private private"]}', (413, "too_large"), "texts[1] has 23"),
            (b" " * 2**21, (413, "too_large"), "1 MB"),
            (iter([b" " * 2**16] * 32), (413, "too_large"), "1 MB"),  # This is sent with no Content-Length.
        ]:
            response = client.post("/label?private", content=body)
            assert refusal(response) == expected and says in response.json()["error"]["message"]
        assert refusal(client.get("/label")) == (405, "wrong_method")
        assert refusal(client.get("/private")) == (404, "not_found")
    assert not model.calls and "413" in caplog.text and "private" not in caplog.text


def test_with_no_token_it_answers_only_programs_on_this_machine(predictor):
    with served(predictor) as client:
        for headers in (
            {"host": "shop.example"},
            {"origin": "https://shop.example"},
            {"x-forwarded-for": "a"},
        ):
            assert refusal(post(client, "Visit 1", headers=headers)) == (403, "forbidden")
        assert labels(post(client, "Visit 1", headers={"host": "localhost:8000"})) == ["odd"]
    with pytest.raises(UserError, match="VERBICL_TOKEN"):
        listening.serve(predictor, "0.0.0.0", 0, pytest.fail)


def test_a_token_is_needed_for_all_that_reads_or_tells_anything(predictor, monkeypatch, caplog):
    bearer = {"authorization": f"Bearer {TOKEN}"}
    with served(predictor, token=TOKEN) as client:
        assert client.get("/health").json() == {"status": "UP"} and client.post("/webhook").is_success
        for path in ("/", "/openapi.json", "/label-studio.xml"):
            assert refusal(client.get(path)) == (401, "no_token")
        for path in ("/label", "/setup", "/predict"):
            assert refusal(client.post(path)) == (401, "no_token")
        for wrong in (f"Bearer {TOKEN}s", "Bearer", "Basic ?", TOKEN, "Bearer é".encode("latin-1")):
            assert refusal(post(client, "Visit 1", headers={"authorization": wrong})) == (401, "no_token")
        assert labels(post(client, "Visit 1", headers=bearer | {"host": "labels.example"})) == ["odd"]
        assert labels(post(client, "Visit 2", auth=("anyone", TOKEN))) == ["even"]
        assert refusal(post(client, "Visit 1", headers=bearer | {"origin": "null"})) == (403, "forbidden")
    assert TOKEN not in caplog.text
    monkeypatch.setenv("VERBICL_TOKEN", "short")
    with pytest.raises(UserError, match="16 or more"):
        token_from_environment()


def test_the_cap_holds_across_requests_and_stored_replies_are_still_given(model, predictor):
    with served(predictor, cap=0.001) as client:
        assert labels(post(client, "Visit 0")) == ["even"]
        stopped = post(client, *(f"Visit {n}" for n in range(50)))
        assert refusal(stopped) == (402, "cap_reached") and "$0.001" in stopped.text
        assert labels(post(client, "Visit 0")) == ["even"] and 0 < client.get("/").json()["spent"] <= 0.001
    assert 1 < len(model.calls) < 50
    with (
        pytest.raises(UserError, match="--price"),
        served(labeller_at("https://127.0.0.1/v1", None).predictor, cap=1),
    ):
        pass


def test_a_failing_model_fails_the_request_and_not_the_server(model, predictor):
    with served(predictor) as client:
        model.answer = lambda prompt: Fault(401, "Incorrect API key", "invalid_api_key")
        assert refusal(post(client, "Visit 1", "Visit 2")) == (502, "model_failed")
        model.answer = parity
        assert labels(post(client, "Visit 1")) == ["odd"]


def test_a_slow_request_blocks_no_other_and_is_told_when_the_server_stops(model, predictor, monkeypatch):
    monkeypatch.setattr(listening, "GRACE_SECONDS", 0)
    monkeypatch.setattr("verbicl_core.models.hosted.backend.GRACE_SECONDS", 0)
    arrived, released = held(model, "Slow")
    with served(predictor) as client, ThreadPoolExecutor(1) as other:
        slow = other.submit(post, client, "Slow 1")
        assert arrived.wait(120)
        assert (
            client.get("/health").is_success
            and labels(post(client, "Visit 2")) == ["even"]
            and not slow.done()
        )
        client.stop()
        assert refusal(slow.result()) == (503, "stopping")
    released.set()


def test_only_the_newest_replies_are_kept(model, predictor, monkeypatch):
    monkeypatch.setattr(batcher, "_REPLIES_KEPT", 2)
    with served(predictor) as client:
        assert [labels(post(client, f"Visit {n}")) for n in (1, 2, 3, 3, 1)][-1] == ["odd"]
    assert len(model.calls) == 4


@dataclass(frozen=True)
class Gated(StudentPredictor):
    """Records its batches, waits at the text "first", and fails on the text "bad"."""

    batches: list = field(default_factory=list)
    arrived: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def predict(self, examples, context):
        self.batches.append(texts := [each.text for each in examples])
        if "first" in texts:
            self.arrived.set()
            self.released.wait(120)
        if "bad" in texts:
            raise ValueError("bad")
        yield from enumerate(Prediction("", "ok", Answer(text)) for text in texts)


def test_waiting_requests_share_a_batch_but_not_a_failure(predictor):
    gated = Gated(predictor.spec, (), None)
    with closing(Batcher(gated, Limits(texts=6), None, 8)) as running:
        running.start()

        def submit(*texts):
            return running.submit([Example("", text) for text in texts])

        submit("first")
        assert gated.arrived.wait(120)
        large, [small], [bad], [left] = (
            submit(*map(str, range(45))),
            submit("small"),
            submit("bad"),
            submit("left"),
        )
        with pytest.raises(Refusal, match="busy"):
            submit("one too many")
        left.cancel()
        gated.batches.clear()
        gated.released.set()
        assert [each.result().prediction.answer.label for each in (small, *large)] == [
            "small",
            *map(str, range(45)),
        ]
    assert gated.batches[0][:4] == ["bad", "small", "0", "1"] and isinstance(bad.exception(), ValueError)
    assert not any("left" in batch for batch in gated.batches)


def test_a_student_answers_as_elsewhere_and_keeps_nothing_of_the_texts():
    student = Labeller.load(Path(__file__).parents[1] / "durability/formats/format-18.reviews.student.json")
    texts = [f"{each.example.text} Served." for each in sample_labels("reviews", "test")[:6]]
    cache = Path(os.environ["VERBICL_CACHE"], "vectors", "tokens.sqlite")
    with served(student.predictor) as client:
        before = cache.read_bytes()
        found = [labels(post(client, text))[0] for text in texts]
    trained: TrainedStudent = student.predictor.student
    assert cache.read_bytes() == before and len(_loaded(student.predictor.spec, trained)[2]) == 1
    assert found == [each.answer.label for each in student.label(texts)]


def test_the_command_says_when_it_is_ready_and_stops_cleanly(model, predictor, tmp_path):
    Labeller(predictor).save(path := tmp_path / "labeller.json")
    command = [
        sys.executable,
        "-c",
        "from verbicl_core.cli.main import main; main()",
        "serve",
        path,
        "--port",
        "0",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*command, "--json"], env=os.environ | {"VERBICL_TOKEN": TOKEN}, **pipes
    ) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            with httpx2.Client(base_url=url, auth=("", TOKEN), timeout=120, trust_env=False) as client:
                assert labels(post(client, "Private 1")) == ["odd"]
        finally:
            process.terminate()
        said = process.communicate()[1]
    assert (
        process.returncode == 0 and said.endswith("Stopped. Cost: under $0.01.\n") and "Private" not in said
    )


def test_a_busy_port_or_a_missing_key_stops_it_from_starting(predictor, monkeypatch):
    monkeypatch.setenv("VERBICL_TRUSTED_HOSTS", "127.0.0.1 api.openai.com")
    with pytest.raises(UserError, match="Set OPENAI_API_KEY"):
        listening.serve(labeller_at(None).predictor, "127.0.0.1", 0, pytest.fail)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="is in use"):
        listening.serve(predictor, "127.0.0.1", taken.getsockname()[1], pytest.fail)


def test_it_names_the_context_columns_to_send(predictor):
    first, *rest = predictor.demonstrations
    with_shop = replace(first, example=replace(first.example, context={"shop": "Leeds"}))
    with served(replace(predictor, demonstrations=(with_shop, *rest))) as client:
        assert client.get("/").json()["context"] == ["shop"]
        texts = ["Visit 1", {"text": "Visit 2", "context": {"shop": "Oslo"}}]
        bare, whole = client.post("/label", json={"texts": texts}).json()["predictions"]
    assert '"shop", which this text lacks' in bare["remark"] and whole["remark"] == ""
