"""Many writers at once."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.crowd import save_together
from tests.support.killing import classes, save_number, saves_in
from verbicl_core.errors import UserError
from verbicl_core.store import database


def test_twenty_annotators_and_a_job_all_get_their_turn(tmp_path):
    seconds, replies_meanwhile = save_together(tmp_path, people=20, rounds=3)
    assert len(seconds) == 60 and replies_meanwhile > 0


def test_everyone_behind_an_endless_write_is_told_and_can_try_again(tmp_path, monkeypatch):
    project = classes(tmp_path / "busy.verbicl")
    monkeypatch.setattr(database, "_TIMEOUT_SECONDS", 0.1)
    with project.write(), ThreadPoolExecutor(3) as pool:
        for save in [pool.submit(save_number, project, 0) for _ in range(3)]:
            with pytest.raises(UserError, match="busy") as refusal:
                save.result()
            assert isinstance(
                refusal.value.__cause__, sqlite3.Error
            )  # which keeps it in the browser's outbox
    save_number(project, 0)
    assert saves_in(project.path) == 1
