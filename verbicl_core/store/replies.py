"""Every reply that was bought or is in a batch, the ledger, and what unfinished work has used of its cap."""

import json
from collections.abc import Mapping

from sqlite_utils import Database

from verbicl_core.records import Json, Usage, from_json
from verbicl_core.store.database import dumps, now
from verbicl_core.store.examples import ROW

_USED = ("calls", "input_tokens", "output_tokens", "cost", "seconds")
_TOTALS = """coalesce(sum(calls), 0), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
    iif(count(cost) = count(*), total(cost), null), total(seconds)"""


def get(db: Database, key: str) -> Json:
    found = db.execute("select reply from replies where key = ?", [key]).fetchone()
    return json.loads(found[0]) if found else None


def put(
    db: Database,
    key: str,
    model: str,
    reply: object,
    usage: Usage,
    lost: Usage,
    expected_seconds: float = 0.0,
) -> None:
    """Stores a reply and enters it in the ledger. `lost` is the most that calls without a reply may have cost."""
    db.execute("insert or replace into replies values (?, ?)", [key, dumps(reply)])
    for table, used, more in (
        ("ledger", usage, {"expected_seconds": expected_seconds}),
        ("lost_calls", lost, {}),
    ):
        if used.calls:
            row = {"model": model, **{name: getattr(used, name) for name in _USED}, "at": now(), **more}
            db.execute(f"insert into {table} ({', '.join(row)}) values (:{', :'.join(row)})", row)


def lost(db: Database) -> list[tuple[str, Usage]]:
    """Returns, by model, the most that calls without a reply may have cost."""
    found = db.execute(f"select model, {_TOTALS} from lost_calls group by model, cost is null")
    return [(model, Usage(*totals)) for model, *totals in found]


def spent(db: Database) -> list[tuple[str, Usage]]:
    """Returns the usage by model, with the calls that had no price apart from those that had."""
    found = db.execute(f"select model, {_TOTALS} from ledger group by model, cost is null")
    return [(model, Usage(*totals)) for model, *totals in found]


def recent(db: Database, model: str, calls: int = 100) -> list[tuple[Usage, float]]:
    """Returns the latest calls that were timed, which those in a batch are not, each with its expected seconds."""
    query = f"select {', '.join(_USED)}, expected_seconds from ledger where model = ? and seconds > 0"
    found = db.execute(f"{query} order by id desc limit ?", [model, calls])
    return [(Usage(*used), expected) for *used, expected in found]


def put_writing(db: Database, run_id: int, example_id: str, writer: str, usage: Usage) -> None:
    """Records what the notes on one example of a leave-one-out run took to write."""
    query = f"insert or replace into writer_calls values (?, {ROW}, ?, ?)"
    db.execute(query, [run_id, "pool", example_id, writer, dumps(usage)])


def writing_of(db: Database, run_id: int) -> list[tuple[str, Usage]]:
    """Returns each example's writer, by name, with what it took."""
    found = db.execute("select writer, usage from writer_calls where run = ?", [run_id])
    return [(writer, from_json(Usage, json.loads(usage))) for writer, usage in found]


def cap_used(db: Database, work: str) -> tuple[float, float]:
    """Returns the dollars spent, and those held for calls that may have been billed."""
    query = "select total(spent), total(held) from spending where work = ?"
    spent, held = db.execute(query, [work]).fetchone()
    return spent, held


def add_to_cap(db: Database, work: str, spent: float, held: float) -> None:
    db.execute(
        """insert into spending values (?, ?, ?)
        on conflict do update set spent = spent + excluded.spent, held = held + excluded.held""",
        [work, spent, held],
    )


def reset_cap(db: Database, work: str) -> None:
    db.execute("delete from spending where work = ?", [work])
    db.execute("update provider_batches set work = null, cap = null where work = ?", [work])


def server_record(db: Database, key: str) -> Json:
    found = db.execute("select record from servers where key = ?", [key]).fetchone()
    return json.loads(found[0]) if found else None


def put_server_record(db: Database, key: str, record: Json) -> None:
    db.execute("insert or replace into servers values (?, ?)", [key, dumps(record)])


def open_batches(db: Database) -> list[dict[str, Json]]:
    return list(db.query("select * from provider_batches order by created"))


def batch_with(db: Database, key: str) -> str | None:
    found = db.execute("select batch from batched_requests where key = ?", [key]).fetchone()
    return str(found[0]) if found else None


def batched_requests(db: Database, token: str) -> dict[str, Json]:
    found = db.execute("select key, request from batched_requests where batch = ?", [token])
    return {key: json.loads(request) for key, request in found}


def add_batch(db: Database, batch: dict[str, Json], requests: Mapping[str, object]) -> None:
    query = """insert into provider_batches
        values (:token, :run_id, :worst, :work, :created, :file_id, :remote_id, :cap)"""
    db.execute(query, batch | {"worst": dumps(batch["worst"])})
    rows = ((key, batch["token"], dumps(request)) for key, request in requests.items())
    db.conn.executemany("insert into batched_requests values (?, ?, ?)", rows)


def set_batch_ids(db: Database, token: str, file_id: str, remote_id: str) -> None:
    query = "update provider_batches set file_id = ?, remote_id = ? where token = ?"
    db.execute(query, [file_id, remote_id, token])


def delete_batch(db: Database, token: str) -> None:
    db.execute("delete from provider_batches where token = ?", [token])
