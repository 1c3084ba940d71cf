"""Child processes that cost milliseconds, because they are forked from one that has done its imports."""

import multiprocessing
import sqlite3
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager

PATIENCE = 120

forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(
    [
        *(
            "pytest",
            "bm25s",
            "httpcore2",
            "verbicl_core.models.hosted",
            "verbicl_core.workflow.export",
        ),
        *("tests.support.killing", "tests.support.mishaps"),
    ]
)


@contextmanager
def child(function, *arguments):
    """A running process, which gets SIGKILL when the block ends."""
    process = forks.Process(target=function, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def in_child(function, *arguments):
    with ProcessPoolExecutor(1, forks) as pool:
        return pool.submit(function, *arguments).result(PATIENCE)


def until(condition, pause=0.02):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


def sound_rows(path):
    """Each table's rows, once the file has passed SQLite's checks."""
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert not db.execute("pragma foreign_key_check").fetchall()
        tables = db.execute("select name from sqlite_master where type = 'table'").fetchall()
        return {name: db.execute(f"select * from {name}").fetchall() for (name,) in tables}
