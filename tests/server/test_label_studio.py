import json
from dataclasses import replace

import pytest

from tests.support.applying import labeller_at, parity
from tests.support.projects import query_of
from tests.support.scripted_server import ScriptedServer
from tests.support.serving import SAMPLES, sample_labels, sample_predictor, served
from verbicl_core.formats import read
from verbicl_core.records import Demonstration, Example, TaskSpec, Term
from verbicl_core.server.messages import Limits

CHOICES = '<Choices name="kind" toName="body"><Choice value="Even"/><Choice value="odd" alias="1"/></Choices>'


def view(*tags, value="$review"):
    texts = f'<Text name="title" value="$title"/><View><Text name="body" value="{value}"/></View>'
    return f"<View>{texts}{''.join(tags)}</View>"


def results(client, config, *data):
    tasks = [{"id": at, "data": each, "annotations": [], "predictions": []} for at, each in enumerate(data)]
    body = {"tasks": tasks, "project": "1.1700000000", "label_config": config, "params": {"context": None}}
    return client.post("/predict", json=body).raise_for_status().json()["results"]


def knowing(predictor, labels):
    replies = {each.example.text: predictor.task.render(each.label) for each in labels}
    return lambda prompt: replies[query_of(prompt)]


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_kind_fits_the_config_that_the_server_gives(sample, tmp_path):
    gold = sample_labels(sample, "test")[:6]
    with ScriptedServer(None) as model, served(predictor := sample_predictor(sample, model.url)) as client:
        model.answer, task, config = (
            knowing(predictor, gold),
            predictor.task,
            client.get("/label-studio.xml").text,
        )
        version = client.post("/setup", json={"schema": config}).json()["model_version"]
        found = results(client, config, *({"text": each.example.text} for each in gold))
    assert all(each["model_version"] == version and 0 < each["score"] <= 1 for each in found)
    if sample == "bookings":
        assert [[r["from_name"] for r in each["result"]] for each in found] == [
            task.symbols(g.label) for g in gold
        ]
    elif sample == "incidents":
        marks = [
            {(r["value"]["start"], r["value"]["end"], *r["value"]["labels"]) for r in e["result"]}
            for e in found
        ]
        assert marks == [
            {(*at, item.type) for item in task.items(g.label) for at in item.fragments} for g in gold
        ]
    else:
        export = [
            {"data": {"text": g.example.text}, "annotations": [each]}
            for g, each in zip(gold, found, strict=True)
        ]
        (path := tmp_path / "export.json").write_text(json.dumps(export))
        assert [row.label for row in read(path, predictor.spec).rows] == [each.label for each in gold]


def test_it_takes_its_names_from_the_config_and_gives_no_prediction_without_an_answer(caplog):
    with ScriptedServer(lambda prompt: "neither" if "Unclear" in prompt else parity(prompt)) as model:
        predictor = labeller_at(model.url).predictor
        with served(predictor, limits=Limits(characters=20)) as client:
            setup = {"schema": view(CHOICES), "access_token": "private"}
            version = client.post("/setup", json=setup).json()["model_version"]
            other = '<Choices name="spam" toName="title"><Choice value="yes"/></Choices>'
            data = [
                {"review": "Visit 1", "title": "Visit 2"},
                {"$undefined$": "Visit 2"},
                {"review": "Unclear"},
            ]
            odd, even, *none = results(
                client, view(other, CHOICES), *data, {}, {"review": "Far too long " * 9}
            )
            [nested] = results(client, view(CHOICES, value="$post.body"), {"post": {"body": "Visit 1"}})
            assert client.post("/webhook", json={"action": "ANNOTATION_CREATED"}).is_success
            for config, says in [
                ("<View>", "not XML"),
                (view(), "needs a <Choices>"),
                (view(other), "none of the labeller's names"),
                (view(CHOICES, value='$link" valueType="url'), "needs a <Choices>"),
            ]:
                refused = client.post("/setup", json=setup | {"schema": config})
                assert (
                    refused.status_code == 422
                    and says in refused.json()["error"]["message"]
                    and says in caplog.text
                )
        with served(replace(predictor, demonstrations=predictor.demonstrations[:2])) as client:
            assert client.post("/setup", json=setup).json()["model_version"] != version
    names = {"id": "r-1", "from_name": "kind", "to_name": "body", "type": "choices"}
    assert odd["result"] == [names | {"value": {"choices": ["1"]}}] and nested == odd
    assert (
        even["result"][0]["value"] == {"choices": ["Even"]}
        and none == [[], [], []]
        and "private" not in caplog.text
    )


def test_offsets_count_code_points_and_a_name_that_the_config_lacks_is_left_out_with_its_relations(caplog):
    text = "🌧 Mara runs Norvik in Oslo"
    entities = [
        {"start": a, "end": b, "type": kind}
        for a, b, kind in ((2, 6, "PER"), (12, 18, "ORG"), (22, 26, "LOC"))
    ]
    links = [{"head": 0, "tail": 1, "type": "leads"}, {"head": 1, "tail": 2, "type": "in"}]
    spec = TaskSpec(
        "relations", tuple(map(Term, ("PER", "ORG", "LOC"))), relations=(Term("leads"), Term("in"))
    )
    names = '<Label value="Person" predicted_values="PER"/><Label value="ORG"/>'
    labels = f'<Labels name="ner" toName="body">{names}</Labels>'
    config = view(labels, '<Relations><Relation value="leads"/><Relation value="in"/></Relations>')
    with ScriptedServer(None) as model:
        predictor = replace(labeller_at(model.url).predictor, spec=spec, demonstrations=())
        label = predictor.task.validate(text, {"entities": entities, "relations": links})
        model.answer = knowing(predictor, [Demonstration(Example("", text), label)])
        with served(predictor) as client:
            assert client.post("/setup", json={"schema": config}).is_success and '"LOC"' in caplog.text
            [found] = results(client, config, {"review": text})
    mara, norvik, link = found["result"]
    assert mara["value"] == {"start": 2, "end": 6, "text": "Mara", "labels": ["Person"]}
    assert (link["from_id"], link["to_id"], link["labels"]) == (mara["id"], norvik["id"], ["leads"])
