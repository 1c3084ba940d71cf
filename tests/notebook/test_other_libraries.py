"""Hugging Face datasets and spaCy are optional, so each test skips where its library is not installed."""

import json
import tomllib
from dataclasses import replace
from pkgutil import resolve_name

import pytest

from verbicl_core import Labeller, Project
from verbicl_core.errors import UserError
from verbicl_core.paths import APP_ROOT
from verbicl_core.records import TaskSpec, Term


@pytest.fixture
def datasets():
    return pytest.importorskip("datasets")


@pytest.fixture
def spacy():
    """A checkout that is not installed has no entry point, so this loads it as spaCy would."""
    found, project = (
        pytest.importorskip("spacy"),
        tomllib.loads((APP_ROOT / "pyproject.toml").read_text("utf-8")),
    )
    resolve_name(project["project"]["entry-points"]["spacy_factories"]["verbicl"])
    return found


def imported(folder, kind, dataset):
    project = Project.create(folder / f"{kind}.verbicl", kind)
    project.import_rows(dataset)
    return (
        project.to_pandas("examples", with_gold=True).fillna({"label": ""})[["text", "label"]].values.tolist()
    )


def test_a_class_label_gives_its_names(datasets, tmp_path):
    def dataset(column, feature, **texts):
        return datasets.Dataset.from_dict(texts).cast_column(column, feature)

    names = datasets.ClassLabel(names=["bad", "good"])
    single = dataset("label", names, sentence=["So cold", "So warm", "Who knows"], label=[0, 1, -1])
    assert imported(tmp_path, "classify", single.select([1, 2, 0]).with_format("numpy")) == [
        ["So warm", "good"],
        ["Who knows", ""],
        ["So cold", "bad"],
    ]
    several = dataset("labels", datasets.Sequence(names), text=["Both", "Again"], labels=[[0, 1], [1, 0]])
    assert imported(tmp_path, "multilabel", several.to_iterable_dataset()) == [
        ["Both", ["bad", "good"]],
        ["Again", ["bad", "good"]],
    ]
    tags = datasets.Sequence(datasets.ClassLabel(names=["O", "B-LOC", "I-LOC"]))
    tagged = dataset("ner_tags", tags, id=["a"], tokens=[["In", "New", "York"]], ner_tags=[[0, 1, 2]])
    assert imported(tmp_path, "entities", tagged) == [
        ["In New York", [{"start": 3, "end": 11, "type": "LOC", "text": "New York"}]]
    ]


def test_a_dataset_is_labelled_whole_or_in_batches(datasets, labeller):
    dataset = datasets.Dataset.from_dict({"text": ["Day 1", None, "Day 2"], "tokens": [["Day", "3"]] * 3})
    assert labeller.label(dataset)["status"].tolist() == ["ok", "empty", "ok"]
    assert [each.label for each in labeller.label(dataset["text"])] == ["odd", None, "even"]
    assert set(labeller.label(dataset.remove_columns("text"))["prediction"]) == {"odd"}
    mapped = dataset.map(lambda batch: labeller.label(batch).to_dict("list"), batched=True)
    assert list(mapped["prediction"]) == ["odd", None, "even"]
    with pytest.raises(UserError, match=r'dataset\["train"\]'):
        labeller.label(datasets.DatasetDict(train=dataset))


def pipeline(spacy, labeller, folder, **config):
    labeller.save(folder / "labeller.json")
    nlp = spacy.blank("en")
    nlp.add_pipe("verbicl", config={"labeller": str(folder / "labeller.json"), **config})
    return nlp


def test_classes_become_cats_and_a_saved_pipeline_needs_no_other_file(spacy, labeller, tmp_path):
    nlp = pipeline(spacy, labeller, tmp_path)
    nlp.to_disk(tmp_path / "pipeline")
    (tmp_path / "labeller.json").unlink()
    copy = spacy.blank("en").from_config(nlp.config).from_bytes(nlp.to_bytes())
    for each in (spacy.load(tmp_path / "pipeline"), copy):
        odd, blank, even = each.pipe(["Day 1", "", "Day 2"], batch_size=2)
        assert (odd.cats, blank.cats, even.cats) == ({"even": 0, "odd": 1}, {}, {"even": 1, "odd": 0})
        assert (odd._.verbicl["label"], blank._.verbicl["status"]) == ("odd", "empty")
    assert spacy.tokens.Doc(nlp.vocab).from_bytes(odd.to_bytes())._.verbicl == odd._.verbicl


def test_entities_become_spans_and_those_that_fit_become_ents(spacy, labeller, server, tmp_path):
    spec = TaskSpec("entities", (Term("City"), Term("Club")))
    nlp = pipeline(spacy, Labeller(replace(labeller.predictor, spec=spec, demonstrations=())), tmp_path)
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "GPE", "pattern": "Oslo"}])
    found = {"Leeds United": "Club", "Leeds": "City", "Oslo": "City"}
    server.answer = lambda prompt: json.dumps(
        {"entities": [{"name": n, "type": t} for n, t in found.items()]}
    )
    doc = nlp("😀 Leeds United flew to Oslo")
    assert {span.text: span.label_ for span in doc.spans["verbicl"]} == found
    assert {span.text: span.label_ for span in doc.ents} == {"Leeds United": "Club", "Oslo": "GPE"}
