"""Runs and cells are found by their settings and no longer by a digest, and three stored fields get plain names."""

import json
from datetime import datetime
from typing import Any

from sqlite_utils import Database

from verbicl_core import hub
from verbicl_core.records import digest

_TABLES = """
create table servers (key text primary key, record text not null);
insert into servers select substr(name, 8), value from settings where name glob 'server *';
create table experiments (id integer primary key, experiment text not null);
insert into experiments (experiment) select value from settings where name glob 'experiment:*' order by rowid;
create table cells (
    id integer primary key, data text not null, metric text not null,
    cell text not null, folders text not null, result text not null, answers text not null
);
create index cells_by_data on cells (data, metric);
create table partitions (key text primary key, complete integer not null, predictions text not null);
create table checkpoint_subjects (name text primary key, digest text not null);
delete from fits;
pragma defer_foreign_keys = on;
create temp table earlier_runs as select id, purpose, split, labeller, model, recipe, label_count, note_count, size,
    seconds, finished, author, at, statuses from runs;
drop table runs;
create table runs (
    id integer primary key, purpose text not null, split text not null, predictor text not null,
    model text not null, recipe text not null, label_count integer not null, note_count integer not null,
    size integer not null, seconds real not null default 0, finished text, author text not null, at text not null,
    statuses text not null default '{}'
);
insert into runs select * from earlier_runs;
drop table earlier_runs;
update predictions set prediction = json_remove(
    json_set(prediction, '$.answer.unaligned', json_extract(prediction, '$.answer.strays')), '$.answer.strays'
) where json_type(prediction, '$.answer.strays') not null
"""
_MOVED = ("server *", "experiment:*", "cell:*", "answers:*", "partition *", "answered *", "applying")
# The columns that may hold a recipe or an answer.
_COLUMNS = {
    "settings": ["value"],
    "runs": ["predictor", "recipe"],
    "jobs": ["arguments", "result"],
    "notes": ["prediction"],
    "note_events": ["value"],
    "experiments": ["experiment"],
    "cells": ["cell", "answers"],
}
_RENAMED = {"evidence": "rerank", "lean": "skip_unreviewed_rule_notes", "strays": "unaligned"}
_MODES = {"notes": "leave-one-out", "priors": "leave-one-out", "confidence": "confidence"}
# What the earlier digests left out: some fields always, and others while they had these values.
_IGNORED = ("price", "trial", "revision")
_OFF = {"constrained": False, "evidence": False, "votes": 1, "lean": False, "reasoning_effort": None}
_LEAKED = "Some test texts are also among the picks, which can lift the score."


def migrate(db: Database) -> None:
    for statement in _TABLES.split(";\n"):
        db.execute(statement)
    _move_cells(db)
    _complete_predictors(db)
    db.conn.executemany("delete from settings where name glob ?", ([each] for each in _MOVED))
    for table, columns in _COLUMNS.items():
        for column in columns:
            for (row,) in db.execute(f"select rowid from {table}").fetchall():
                [stored] = db.execute(f"select {column} from {table} where rowid = ?", [row]).fetchone()
                renamed = json.dumps(json.loads(stored, object_hook=_renamed), ensure_ascii=False)
                db.execute(f"update {table} set {column} = ? where rowid = ?", [renamed, row])


def _renamed(record: dict[str, Any]) -> dict[str, Any]:
    """Renames the fields of a recipe or an answer. A user's own columns hold text, so they never pass for one."""
    if isinstance(record.get("shots"), int) or isinstance(record.get("strays"), list):
        return {_RENAMED.get(name, name): value for name, value in record.items()}
    return record


def _move_cells(db: Database) -> None:
    """Finds each experiment's cells by their earlier digest. One that counted leaked texts is to be scored again."""
    moved = set()
    for (stored,) in db.execute("select experiment from experiments order by id desc").fetchall():
        started = json.loads(stored)
        for cell in started["experiment"]["cells"]:
            models = [each for each in (cell["model"], cell.get("writer")) if each]
            names = [
                each["name"].removeprefix("local:") for each in models if each["name"].startswith("local:")
            ]
            names.append(cell["picking"]["encoder"]["name"])
            folders = sorted(changed for name in names for _, changed in hub.folder_state(name))
            revisions = [each["revision"] for each in models if each.get("revision")]
            key = digest([started["data"], _trimmed(cell), *folders, *revisions])
            found = db.execute("select value from settings where name = ?", [f"cell:{key}"]).fetchone()
            if found and key not in moved:
                moved.add(key)
                result = json.loads(found[0])
                result["provisional"] = result.get("provisional") or _LEAKED in result.get("remarks", ())
                db.execute(
                    "insert into cells select null, ?, ?, ?, ?, ?, value from settings where name = ?",
                    [
                        started["data"],
                        started["metric"],
                        *map(json.dumps, (cell, folders, result)),
                        f"answers:{key}",
                    ],
                )


def _trimmed(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kept = (name for name in value if name not in _IGNORED and _OFF.get(name, ...) != value[name])
    return {name: _trimmed(value[name]) for name in kept}


def _complete_predictors(db: Database) -> None:
    """Gives each run's predictor its kind, its mode, its encoder's revision, and the cost of fitting it."""
    priors: dict[str, int] = {}
    for run_id, purpose, at in db.execute("select id, purpose, at from runs order by id").fetchall():
        predictor = json.loads(db.execute("select predictor from runs where id = ?", [run_id]).fetchone()[0])
        recipe, usage = predictor["recipe"], {}
        if purpose == "priors":
            priors[_priors_key(predictor, not recipe["shots"])] = run_id
        elif feedback := recipe["feedback"]:
            key = _priors_key(predictor, feedback["priors"] == "zero-shot")
            usage["Prior predictions"] = _usage_of(db, priors.get(key))
        if trial := predictor.pop("trial", None):
            usage["Trying it on the labels"] = trial
        predictor |= {
            "kind": "in-context",
            "mode": _MODES.get(purpose, "predict"),
            "encoder_revision": _revision_at(predictor["encoder"]["name"], at),
            "fit_usage": usage,
        }
        db.execute("update runs set predictor = ? where id = ?", [json.dumps(predictor), run_id])


def _priors_key(predictor: dict[str, Any], zero_shot: bool) -> str:
    """Hashes what a run with prediction feedback shares with the run that made its prior predictions."""
    labels = [(each["example"], each["label"]) for each in predictor["demonstrations"]]
    model, seed = _trimmed(predictor["model"]), predictor["recipe"]["seed"]
    return digest([predictor["spec"], labels, model, seed, zero_shot])


def _usage_of(db: Database, run_id: int | None) -> dict[str, Any]:
    query = (
        "select json_extract(prediction, '$.usage') from predictions where run = ? and prediction not null"
    )
    parts = [json.loads(usage) for (usage,) in db.execute(query, [run_id])]
    columns = {name: [part[name] for part in parts] for name in (parts[0] if parts else ())}
    return {name: None if None in values else sum(values) for name, values in columns.items()}


def _revision_at(encoder: str, at: str) -> str:
    """Returns the revision of an encoder's folder, or "" if it has been trained again since that time."""
    then = datetime.fromisoformat(at).timestamp() * 1e9
    return "" if any(changed > then for _, changed in hub.folder_state(encoder)) else hub.revision(encoder)
