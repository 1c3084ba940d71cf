"""Files as other annotation tools write them."""

import io
import json
import zipfile

import pytest

from tests.support.readings import mentions, pairs, remarked
from verbicl_core.errors import UserError
from verbicl_core.formats import read, write, write_table
from verbicl_core.formats.archives import zipped
from verbicl_core.records import Row, TaskSpec

RAIN = "🌧 Rain in Oslo today"
OSLO = [("Oslo", "LOC")]


def annotation(start, end, text="Oslo", **more):
    value = {"start": start, "end": end, "text": text, "labels": ["LOC"]}
    return {"result": [{"type": "labels", "to_name": "body", "value": value}, {"type": "relation"}]} | more


def tasks(*annotations, text=RAIN):
    return json.dumps([{"id": 1, "data": {"body": text}, "annotations": annotations, "predictions": [17]}])


@pytest.mark.parametrize(
    ("text", "start"),
    [(RAIN, 10), (RAIN, 11), ("Rain\nin Oslo", 9), ("Rain\r\nin Oslo", 8), ("🌧\nin Oslo", 7)],
)
def test_a_span_that_quotes_its_text_is_found_however_it_was_counted(load, text, start):
    reading = load("a.json", tasks(annotation(start, start + 4), text=text), "entities")
    assert mentions(reading) == [OSLO] and reading.rows[0].text == text
    assert remarked(reading, '"relation", skipped: 1') and remarked(reading, "predictions, skipped: 1")


def test_a_span_that_is_not_at_its_offsets_is_a_problem(load):
    [problem] = load("a.json", tasks(annotation(2, 6)), "entities").problems
    assert 'says "Oslo", but the text there is "Rain"' in problem.cause


def test_label_studio_annotators(load):
    one, other = annotation(10, 14, completed_by=1), annotation(2, 6, "Rain", completed_by={"id": 2})
    assert "1, 2 disagree" in load("a.json", tasks(one, other), "entities").problems[0].cause
    assert mentions(load("a.json", tasks(one, other), "entities", annotator="2")) == [[("Rain", "LOC")]]
    assert mentions(load("a.json", tasks(other, one | {"ground_truth": True}), "entities")) == [OSLO]
    assert mentions(load("a.json", tasks(other | {"was_cancelled": True}, one), "entities")) == [OSLO]
    assert mentions(load("a.json", tasks(other | {"was_cancelled": True}), "entities")) == [None]


def test_classes_are_not_read_as_no_entities(load):
    choice = {"result": [{"type": "choices", "value": {"choices": ["wet"]}}]}
    assert pairs(load("a.json", tasks(choice))) == [(RAIN, "wet")]
    assert "Check the task kind" in load("a.json", tasks(choice), "entities").problems[0].cause


@pytest.mark.parametrize(("start", "unit"), [(11, "utf16"), (10, "code_points")])
def test_doccanos_unit_is_told_from_word_edges_and_reported(load, start, unit):
    line = json.dumps({"text": RAIN, "label": [[start, start + 4, "LOC"]], "Comments": []})
    reading = load("a.zip", zipped({"all.jsonl": line.encode()}), "entities")
    assert mentions(reading) == [OSLO] and reading.options.offset_unit == unit and remarked(reading, "emoji")


def test_a_chosen_offset_unit_is_obeyed(load):
    rows = [{"text": RAIN, "label": [[11, 15, "LOC"]]}]
    assert mentions(load("a.jsonl", rows, "entities", offset_unit="code_points")) == [[("slo", "LOC")]]


def test_prodigy_gives_only_accepted_answers(load):
    rows = [{"text": "a", "label": "X", "answer": answer} for answer in ("accept", "reject", "ignore")]
    assert [label for _, label in pairs(load("a.jsonl", rows))] == ["X", None, None]
    rows = [{"text": "a", "label": "X", "answer": answer} for answer in ("Accept ", "REJECT")]
    assert [label for _, label in pairs(load("a.jsonl", rows))] == ["X", None]
    [problem] = load("a.jsonl", [*rows, {"text": "b", "label": "X", "answer": "yes"}]).problems
    assert "none of Prodigy's" in problem.cause
    row = {"text": RAIN, "answer": "accept", "_task_hash": 1}
    spans = {"spans": [{"start": 10, "end": 14, "label": "LOC"}]}
    rows = [row | spans, row, row | spans | {"_view_id": "ner"}]
    assert mentions(load("a.jsonl", rows, "entities")) == [OSLO, [], None]


def test_spacy_pairs_and_scores(load):
    pair = [RAIN, {"entities": [[10, 14, "LOC"]]}]
    assert mentions(load("a.json", json.dumps([pair, pair]), "entities")) == [OSLO, OSLO]
    assert mentions(load("a.jsonl", [pair, pair], "entities")) == [OSLO, OSLO]
    rows = [{"text": "a", "cats": {"x": 0, "y": 1}}, {"text": "b", "cats": {"x": 0.2, "y": 0.8}}]
    assert pairs(load("a.jsonl", rows)) == [("a", "y"), ("b", None)]


def test_numbered_tags_need_their_names(load):
    rows = [{"tokens": ["in", "Oslo"], "ner_tags": [1, 0]}, {"tokens": ["in"], "ner_tags": [1, 1]}]
    with pytest.raises(UserError, match="Give the tag names"):
        load("a.jsonl", rows, "entities")
    reading = load("a.jsonl", rows, "entities", label_names={"0": "B-LOC", "1": "O"})
    assert reading.rows[0].label[0]["text"] == "Oslo"
    assert "1 tokens and 2 tags" in reading.problems[0].cause


def test_pubtator_offsets_run_over_the_title_and_the_abstract(load):
    content = (
        "\n5|t|Gout.\n5|a|Not flu.\n5\t0\t4\tGout\tD\tD1\n5\t10\t13\tflu\tD\n5\tCID\ta\tb\n\n6|t|No\n6|a|ne\n"
    )
    reading = load("a.txt", content, "entities")
    assert mentions(reading) == [[("Gout", "D"), ("flu", "D")], []]
    assert (reading.rows[0].id, reading.rows[0].text) == ("5", "Gout. Not flu.")


def test_brat_from_a_folder_a_zip_or_one_file(load, tmp_path):
    files = {
        "a.txt": b"Rain hit New\r\nYork",
        "a.ann": b"E1\tStorm:T2 Place2:T1\n"
        b"T1\tLOC 9 12;14 18\tNew York\nT2\tStorm 5 8\thit\n#1\tNote T1\tx\n",
        "b.txt": b"Not done yet",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    reading = read(tmp_path, TaskSpec("entities"))
    assert mentions(reading) == [[("New\r\nYork", "LOC")], None]
    archive = zipped({f"work/{name}": data for name, data in files.items()} | {"__MACOSX/._a.txt": b"\0"})
    assert load("a.zip", archive, "entities").rows == reading.rows
    [row] = read(tmp_path / "a.ann", TaskSpec("events")).rows
    argument = {"role": "Place", "fragments": [[9, 12], [14, 18]], "text": "New York"}
    assert row.label == [{"type": "Storm", "arguments": [argument]}]


def test_phee_arguments_are_flattened_to_roles(load):
    text = "Rash after aspirin for gout"

    def at(words):
        return {"text": [[words]], "start": [[text.index(words)]]}

    treatment = at("aspirin") | {"Disorder": at("gout"), "Combination": [{"Drug": at("aspirin")}]}
    event = {
        "event_type": "Adverse_event",
        "Trigger": at("after"),
        "Effect": at("Rash"),
        "Treatment": treatment,
    }
    [(_, [found])] = pairs(
        load("a.json", [{"context": text, "annotations": [{"events": [event]}]}], "events")
    )
    assert found["type"] == "adverse_event"
    assert {each["role"]: each["text"] for each in found["arguments"]} == {
        "effect": "Rash",
        "treatment": "aspirin",
        "combination_drug": "aspirin",
        "indication": "gout",
    }


def flat_row(task, annotator, **answer):
    """A row of JSON-MIN. An annotation that marks nothing has no key for its answer."""
    about = {"annotator": annotator, "annotation_id": annotator and task, "lead_time": annotator and 2.5}
    return {"body": RAIN, "labelled_by": "model", "id": task} | answer | about


@pytest.mark.parametrize("suffix", ["json", "csv"])
def test_label_studios_flat_exports_read_as_its_full_one(load, suffix):
    def flat(rows, kind="entities", **options):
        content = json.dumps(rows) if suffix == "json" else write_table("csv", rows).data
        return load(f"a.{suffix}", content, kind, **options)

    spans = [{"start": 10, "end": 14, "text": "Oslo", "labels": ["LOC"]}]
    rows = [flat_row(1, 1, ner=spans), flat_row(1, 2, ner=spans), flat_row(2, 1), flat_row(3, None)]
    reading = flat(rows)
    assert mentions(reading) == [OSLO, [], None]
    assert [row.extra for row in reading.rows] == [
        {"labelled_by": by} for by in ("person", "person", "model")
    ]
    assert mentions(flat(rows, annotator="2")) == [OSLO, None, None]
    assert mentions(flat(rows[2:])) == [[], None]
    assert "1, 2 disagree" in flat([rows[0], flat_row(1, 2)]).problems[0].cause
    assert "Check the task kind" in flat([flat_row(1, 1, label="wet")]).problems[0].cause
    with pytest.raises(UserError, match='no column "nre"'):
        flat(rows, label_column="nre")
    reading = flat([flat_row(1, 1, topic="wet"), flat_row(2, 1, topic={"choices": ["a", "b"]})], "classify")
    assert reading.rows[0].label == "wet" and "2 labels" in reading.problems[0].cause


def test_our_ids_outlive_label_studios_task_numbers(load):
    archive = zipfile.ZipFile(io.BytesIO(write("label-studio", [Row(RAIN, "r7")], TaskSpec("classify")).data))
    [task] = json.loads(archive.read("tasks.json"))
    row = task["data"] | {"id": 1, "label": "wet", "annotator": 1, "annotation_id": 1}
    assert load("a.json", json.dumps([row])).rows == [Row(RAIN, "r7", "wet")]


def test_context_comes_back_from_a_tools_table(load):
    [row] = load("a.csv", 'text,context,labelled_by\nfine,"{""side"": ""x""}",person\n').rows
    assert row.context == {"side": "x"}


def test_prodigy_choices_with_numbers_for_ids_take_their_texts(load):
    options = [
        {"id": 0, "text": "billing"},
        {"id": "1", "text": "delivery"},
        {"id": "FRAUD", "text": "A scam"},
    ]
    rows = [
        {"text": "a", "options": options, "accept": [id_], "answer": "accept"} for id_ in (0, "1", "FRAUD")
    ]
    assert [label for _, label in pairs(load("a.jsonl", rows))] == ["billing", "delivery", "FRAUD"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_doccanos_zip_with_a_file_for_each_member(load, suffix):
    def file(*labels):
        none = [] if suffix == "jsonl" else ""
        cells = [none if not each else [each] if suffix == "jsonl" else each for each in labels]
        rows = [
            {"id": n, "text": f"text {n}", "label": each, "Comments": none} for n, each in enumerate(cells)
        ]
        return write_table(suffix, rows).data

    files = {"admin": file("", "", "", ""), "one": file("a", "b", "", "a"), "two": file("a", "", "", "b")}
    archive = zipped({f"{name}.{suffix}": data for name, data in files.items()})
    reading = load("a.zip", archive)
    assert [row.label for row in reading.rows] == ["a", "b", None]
    assert "one, two disagree" in reading.problems[0].cause
    assert [label for _, label in pairs(load("a.zip", archive, annotator="two"))] == ["a", None, None, "b"]


def test_members_spans_agree_whatever_their_ids(load):
    def file(id_):
        span = {"id": id_, "label": "LOC", "start_offset": 11, "end_offset": 15}
        return json.dumps({"id": 1, "text": RAIN, "entities": [span], "relations": []}).encode()

    archive = zipped({"one.jsonl": file(1), "two.jsonl": file(2), "three.jsonl": b""})
    assert mentions(load("a.zip", archive, "entities")) == [OSLO]
