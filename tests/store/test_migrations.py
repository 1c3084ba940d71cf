"""What released versions kept in a `settings` table moves into tables of its own. The values here have their shapes."""

import json
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from verbicl_core.records import Term, from_json, to_json
from verbicl_core.store import audits, batches, examples, imports, people, vocabulary
from verbicl_core.store.batches import DEMONSTRATIONS
from verbicl_core.store.people import MoveHistory
from verbicl_core.workflow.data.task_edits import Edit
from verbicl_core.workflow.project import Project

FORMATS = Path(__file__).parents[1] / "durability" / "formats"
COVERAGE = {
    "curve": [0.1 + 0.2, 1.0],
    "random_curve": [0.25, 0.5],
    "new_words": {"a": [[0, 4]]},
    "encoder": "words",
}
DRAFT = {
    "changed": {"labels": {"PART": {"name": "Teil", "definition": 'Ein "Stück"'}, "TOOL": None}},
    "added": {"labels": [{"name": "PLACE", "definition": ""}]},
    "guidelines": "[1]\nMark the whole name.",
}
EDIT = Edit(
    {"labels": {"PART": Term("Teil", 'Ein "Stück"'), "TOOL": None}},
    {"labels": (Term("PLACE"),)},
    DRAFT["guidelines"],
)
EVERY_RELEASE = {
    "coverage": COVERAGE,
    "set_aside": ["0123", "abcd"],
    "collected_from": ["7", "one"],
    "task_draft:a: b": DRAFT,
    "name_changes": [
        {"fates": {"labels": {"A": "B", "C": None}}, "names": {"labels": ["B"]}, "last_run": 1},
        {"fates": {"labels": {"B": "D"}}, "names": {"labels": ["D"]}, "last_run": 2},
    ],
}


def put_settings(path, values):
    with closing(sqlite3.connect(path)) as db, db:
        encoded = [(name, json.dumps(value, ensure_ascii=False)) for name, value in values.items()]
        db.executemany("insert or replace into settings values (?, ?)", encoded)


def migrated(folder, version, values):
    path = shutil.copy(FORMATS / f"format-{version}.verbicl", folder)
    put_settings(path, values)
    return Project(path, "owner")


@pytest.mark.parametrize("version", [1, 5, 6, 9])
def test_each_released_format_keeps_what_its_settings_held(tmp_path, version):
    with migrated(tmp_path, version, EVERY_RELEASE).read() as db:
        found = [
            (each.number, each.source, each.split, each.added, each.finished) for each in imports.listed(db)
        ]
        assert found == [(1, "pool.jsonl", "pool", 151, False), (2, "test.jsonl", "test", 40, False)]
        assert imports.next_number(db) == 3
        assert batches.coverage(db, DEMONSTRATIONS) == COVERAGE | {"minutes": []}
        assert imports.held_out(db) == {"0123", "abcd"}
        assert imports.collected_annotators(db) == {"7", "one"}
        edit, base = vocabulary.draft(db, "a: b")
        assert (from_json(Edit, edit), base) == (EDIT, {})
        assert vocabulary.renames_by_change(db) == [{"labels": {"A": "B"}}, {"labels": {"B": "D"}}]
        assert vocabulary.renames_since(db, 1) == {"labels": {"A": "D", "B": "D"}}
        assert [vocabulary.is_stale(db, run_id) for run_id in (2, 3)] == [True, False]
        assert not {row["name"] for row in db["settings"].rows} & {*EVERY_RELEASE, "imports", "last_import"}
        assert not db.execute("pragma foreign_key_check").fetchall()


def test_format_9_keeps_what_it_added(tmp_path):
    entry = imports.Import("größe.csv", "pool", 151, 3, True, "one", 2, {"labels": ["PART"]}, 1, "2027-01-02")
    with migrated(tmp_path, 9, {}).read() as db:
        sample = next(batch for batch in batches.listed(db) if batch.purpose == "audit")
        ids = batches.picked_ids(db, sample)[:2]
    values = {
        "imports": [to_json(entry)],
        "last_import": 5,
        "removal": "2027-01-03",
        "runs_exported_as_conll": [2, 3],
        "coverage": COVERAGE | {"minutes": [0.5, 1.25]},
        f"hidden_again_{sample.id}": ids,
        "task_draft:one": DRAFT | {"guidelines": None},
        "task_draft_began:one": {"the guidelines": "Old"},
    }
    (tmp_path / "again").mkdir()
    with migrated(tmp_path / "again", 9, values).read() as db:
        assert (imports.listed(db), imports.next_number(db)) == ([entry], 6)
        assert imports.conll_exports(db) == [2, 3]
        assert batches.coverage(db, DEMONSTRATIONS) == values["coverage"]
        assert audits.hidden_again(db, sample) == set(ids)
        assert vocabulary.draft(db, "one") == (values["task_draft:one"], {"the guidelines": "Old"})
        assert not {row["name"] for row in db["settings"].rows} & set(values)


def test_a_removed_imports_number_and_version_never_come_back(tmp_path):
    with migrated(tmp_path, 9, {}).write() as db:
        versions = [examples.version(db)]
        imports.add(
            db, entry := imports.Import("labels.csv", "pool", 0, 3, False, "one", imports.next_number(db))
        )
        versions.append(examples.version(db))
        imports.forget(db, entry)
        assert len({*versions, examples.version(db)}) == 3 and imports.next_number(db) == entry.number + 1


def test_the_released_people_file_keeps_its_people_tokens_moves_and_url(tmp_path):
    (path := tmp_path / people.FILE_NAME).touch(0o600)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"""{people.MIGRATIONS[0]}; pragma user_version = 1;
            insert into people values ('one', 'One', 'owner', null, 'null'), ('two', 'Two', 'viewer', null, '["a"]');
            insert into tokens values ('hash', 'session', 'one', '9999')"""
        )
    moves = {"z.verbicl": {"names": ["y"], "people": []}, "trash/a": {"names": ["b", "a"], "people": ["two"]}}
    put_settings(path, {"revoked": ["two"], "url": "https://label.example.org", "moves": moves})
    before = path.read_bytes()
    for _ in range(2):
        with people.reading(tmp_path) as db:
            assert [(row.projects, row.revoked) for row in people.listed(db)] == [
                (None, False),
                (("a",), True),
            ]
            assert people.with_token(db, "session", "hash").name == "One"
            assert people.url(db) == "https://label.example.org"
            assert list(people.moves(db).items()) == [
                ("z.verbicl", MoveHistory(("y",))),
                ("trash/a", MoveHistory(("b", "a"), ("two",))),
            ]
    backup = tmp_path / f"{people.FILE_NAME}.format-1.backup"
    assert backup.read_bytes()[100:] == before[100:] and stat.S_IMODE(backup.stat().st_mode) == 0o600
