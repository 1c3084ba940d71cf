"""What keeps a large project quick must change no result."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from tests.support.projects import fallible, query_of, with_labels
from tests.support.scripted_server import Fault, ScriptedServer
from verbicl_core.models import backend_for
from verbicl_core.models.tokens import forecast_tokens
from verbicl_core.records import ModelSettings, Row
from verbicl_core.store import examples, stored_examples
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.data.summary import data_summary
from verbicl_core.workflow.label.annotations import Save, save_label
from verbicl_core.workflow.overview import overview
from verbicl_core.workflow.predict import runs, targets
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.project import Project


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    for module in (stored_examples, runs):
        monkeypatch.setattr(module, "PAGE", 7)


def test_targets_in_pages_are_the_unlabelled_texts_and_their_seeded_shuffle(tmp_path):
    project = with_labels(tmp_path)
    save_label(project, Save("one more", "p100", []), adjudicate=True)
    with project.read() as db:
        expected = [each for each in examples.of_split(db, "pool")[8:] if each.id != "p100"]
    assert list(targets.targets_of(project, "pool")) == expected
    random.Random(0).shuffle(expected)
    assert list(targets.targets_of(project, "pool", 20)) == expected[:20]


def test_a_run_in_pages_retries_only_what_failed_and_keeps_its_counts(tmp_path):
    answer = fallible()

    def refuses_some_texts(prompt):
        return Fault(400) if query_of(prompt) in refused else answer(prompt)

    with ScriptedServer(refuses_some_texts) as server:
        project = with_labels(tmp_path, server=server)
        # Three failures in a row would stop the run, so every other text fails and the order is fixed.
        ordered = sorted(targets.targets_of(project, "test", 20), key=lambda each: each.id)
        refused = {each.text for each in ordered[::2]}
        run = predict(project, limit=20, concurrency=1)
        made = runs.predictions_of(project, run.id)
        assert run.statuses == Counter(each.status for _, each in made) and 0 < run.left < 20
        assert runs.predictions_of(project, run.id, 5, 12) == made[12:17]

        # Counts that an earlier version did not keep are filled in when its file is opened.
        with closing(sqlite3.connect(project.path)) as old:
            old.executescript(
                """alter table runs drop column statuses; drop index predictions_made;
                delete from _sqlite_migrations where name = 'run_tallies'"""
            )
        assert runs.get_run(Project(project.path), run.id) == run

        server.answer, server.calls = answer, []
        assert predict(project, limit=20).statuses == {"ok": 20}
    assert len(server.calls) == run.left


def test_remembered_facts_follow_imports_and_labels(tmp_path):
    project = Project.create(tmp_path / "p.verbicl", "classify", ["a", "b"])

    def facts():
        data, size = data_summary(project), overview(project).pool
        return (
            size.examples,
            size.with_gold,
            len(targets.targets_of(project, "pool")),
            data.names,
            data.labelled,
        )

    import_rows(project, [Row("one", "1"), Row("two", "2", "a")])
    assert facts() == (2, 1, 2, [("a", 1)], 1)
    import_rows(project, [Row("one", "1", "a")])
    assert facts() == (2, 2, 2, [("a", 2)], 2)
    import_rows(project, [Row("three", "3")])
    save_label(project, Save("key", "2", "b"), adjudicate=True)
    assert facts() == (3, 2, 2, [("a", 1), ("b", 1)], 2)


def test_a_local_model_s_tokens_are_counted_by_its_own_tokenizer(tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers

    by_bytes = Tokenizer(
        models.BPE({byte: i for i, byte in enumerate(pre_tokenizers.ByteLevel.alphabet())}, [])
    )
    by_bytes.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    by_bytes.save(str(tmp_path / "tokenizer.json"))
    text = "服务很慢但是味道很好"
    assert backend_for(ModelSettings(f"local:{tmp_path}")).mean_tokens([text]) == 30
    for name in ("hosted", f"local:{tmp_path / 'absent'}", "local:not/downloaded"):
        assert backend_for(ModelSettings(name)).mean_tokens([text]) == forecast_tokens(text) == 10
