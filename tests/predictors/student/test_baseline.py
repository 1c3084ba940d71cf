import shutil
from dataclasses import replace

import pytest

from tests.support.projects import with_labels
from verbicl_core.errors import UserError
from verbicl_core.predictors.student import dumps, loads
from verbicl_core.predictors.student.baseline import BaselineStudent
from verbicl_core.predictors.student.fine_tuning import Tuning
from verbicl_core.records import Demonstration, Example, TaskSpec
from verbicl_core.tasks import task_for
from verbicl_core.workflow.experiments.cells import run_experiment
from verbicl_core.workflow.experiments.plans import plan
from verbicl_core.workflow.experiments.tables import findings

WORDS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "good",
    "bad",
    "a",
    "in",
    "new",
    "york",
    "os",
    "##lo",
    "ann",
]


@pytest.fixture(scope="module")
def tuning(tmp_path_factory):
    """A BERT with random weights that reads 14 tokens at a time."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(WORDS), max_position_embeddings=16, **sizes)).save_pretrained(folder)
    BertTokenizer({word: index for index, word in enumerate(WORDS)}).save_pretrained(folder)
    return Tuning(str(folder), rate=1e-2, least_steps=80)


def answers(kind, tuning, labelled, texts):
    """Trains a baseline, saves it, and labels the texts with what loads again."""
    task = task_for(TaskSpec(kind))
    labels = [Demonstration(Example("", text), task.validate(text, label)) for text, label in labelled]
    student = loads(task, dumps(BaselineStudent.fine_tune(task, labels, tuning)))
    return [guess.answer.label for guess in student.predict([Example("", text) for text in texts])]


def classify(tuning, labelled, texts):
    return answers("classify", tuning, labelled, texts)


def tag(tuning, labelled, texts):
    keys = ("start", "end", "type")
    labelled = [(text, [dict(zip(keys, span, strict=True)) for span in spans]) for text, spans in labelled]
    found = answers("entities", tuning, labelled, texts)
    return [[tuple(span[key] for key in keys) for span in label] for label in found]


def test_one_class_or_no_span_is_all_that_it_answers(tuning):
    assert classify(tuning, [("good", "yes")], ["bad", "", "\ud800"]) == ["yes"] * 3
    assert tag(tuning, [("good", [])], ["bad", "", "\ud800"]) == [[]] * 3


def test_it_learns_classes(tuning):
    labelled = [(f"{'a ' * n}{word}", word.upper()) for n in range(4) for word in ("good", "bad")]
    assert classify(tuning, labelled, ["bad a", "a good a", "good " * 100]) == ["BAD", "GOOD", "GOOD"]


def test_it_learns_spans_of_whole_words_and_reads_a_long_text_to_its_end(tuning):
    labelled = []
    for lead in ("a " * n for n in range(10)):
        at = len(lead)
        labelled.append((f"{lead}New York a", [(at, at + 8, "LOC")]))
        labelled.append((f"{lead}Oslo Ann in", [(at, at + 4, "LOC"), (at + 5, at + 8, "PER")]))
    texts = ["Ann in New York", "a " * 40 + "Oslo", "a a"]
    assert tag(tuning, labelled, texts) == [[(0, 3, "PER"), (7, 15, "LOC")], [(80, 84, "LOC")], []]


def test_a_seed_fixes_the_result(tuning):
    brief = replace(tuning, least_steps=1, epochs=1, rate=1e-5)
    labelled, texts = [("Ann in Oslo", [(0, 3, "PER"), (7, 11, "LOC")])], [" ".join(WORDS[5:12] * 3)]
    first, again, other = (tag(replace(brief, seed=seed), labelled, texts) for seed in (1, 1, 2))
    assert first == again != other


def test_a_folder_with_no_weights_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(UserError, match="cannot be fine-tuned"):
        classify(Tuning(str(tmp_path)), [("good", "yes"), ("bad", "no")], ["good"])


def test_weights_that_are_cut_short_are_refused(tmp_path, tuning):
    weights = shutil.copytree(tuning.name, tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(UserError, match="cannot be fine-tuned"):
        classify(Tuning(str(weights.parent)), [("good", "yes"), ("bad", "no")], ["good"])


@pytest.mark.parametrize("sample", ["reviews", "repairs"])
def test_an_experiment_scores_the_fine_tuned_encoder(tmp_path, tuning, sample):
    project, stages = with_labels(tmp_path, sample), set()
    grid = {"selectors": ("random",), "budgets": (6,), "seeds": (0,), "tuned": tuning.name}
    experiment = plan(project, "fine-tuning", limit=5, **grid)
    started = run_experiment(project, experiment, progress=lambda stage, *_: stages.add(stage))
    [result] = findings(project, started).results.values()
    assert (result.failure, result.n, result.labels) == ("", 5, 6)
    assert sum(usage.calls for usage in result.spent.values()) == 0
    assert "Cell 1 of 1. Fine-tuning" in stages
