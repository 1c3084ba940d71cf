"""Checking a file, predicting its partitions here or on a cluster, and writing it out."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import reduce
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from verbicl_core import hub
from verbicl_core.errors import UserError
from verbicl_core.files import check_target, writing_whole
from verbicl_core.formats import ReadOptions, jsonl
from verbicl_core.formats.base import Remarks
from verbicl_core.formats.spool import Spool, with_progress
from verbicl_core.formats.writer import writer_for
from verbicl_core.models import identified, price
from verbicl_core.models.trust import require_trusted
from verbicl_core.predictors.icl.labeller import CONCURRENCY, Labeller
from verbicl_core.records import Example, Progress, Row, Usage, digest, silent
from verbicl_core.workflow.applying.checkpoint import Checkpoint
from verbicl_core.workflow.applying.partitions import label_here, partitions
from verbicl_core.workflow.data.imports import bad_rows, read_file
from verbicl_core.workflow.export import predicted_columns
from verbicl_core.workflow.predict.keys import keyed
from verbicl_core.workflow.results.attribution import attributed


@dataclass(frozen=True)
class Labelled:
    """`spent` includes the interrupted runs that this one resumed."""

    file: Path
    statuses: dict[str, int]
    remarks: list[str]
    spent: Usage


def label_file(
    labeller: Labeller,
    source: str | Path,
    target: str | Path,
    options: ReadOptions | None = None,
    *,
    skip_bad_rows: bool = False,
    cap: float | None = None,
    concurrency: int = CONCURRENCY,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Labelled:
    """The whole of `source` is checked before anything is asked, and `target` appears only once it is whole.

    `cap` is in US dollars. `scheduler` is the address of a Dask cluster, where `concurrency` is each worker's.
    """
    source, target = Path(source).expanduser(), Path(target).expanduser()
    write = writer_for(target.suffix)
    _check(labeller, source, target, cap, scheduler)
    rows, said = _read(labeller, source, options or ReadOptions(), skip_bad_rows, progress)
    if target.suffix.lower() == ".xlsx":  # what a workbook cannot hold must show before anything is bought
        write(io.BytesIO(), rows, labeller.spec, Remarks())
    remarks, statuses = Remarks(), Counter[str]()
    with Checkpoint.beside(target, labeller.spec.kind, cap) as kept:
        labeller = replace(labeller, model=identified(labeller.model, kept.replies))
        keys = _predict(labeller, rows, kept, concurrency, scheduler, remarks, progress)
        answered = _answered(labeller, rows, keys, kept, statuses, remarks)
        # The name is fixed, so that the next run clears away what a killed one left.
        with writing_whole(target, f".{target.name}.part") as file:
            write(
                file, Spool(with_progress(answered, "Writing", len(rows), progress)), labeller.spec, remarks
            )
        remarks.tally("Texts that got no reply, which the same command retries", statuses["failed"])
        done = Labelled(target, dict(statuses), [*said, *remarks.sentences()], kept.spent)
        if not statuses["failed"]:
            kept.delete()
    return done


def _check(labeller: Labeller, source: Path, target: Path, cap: float | None, scheduler: str | None) -> None:
    check_target(target)
    if target.resolve() == source.resolve():
        raise UserError("The output would replace the input. Choose another name.")
    if not scheduler:  # each worker answers for its own machine
        require_trusted(labeller.model)
    if scheduler and not find_spec("distributed"):
        raise UserError('A cluster needs Dask, which is not installed. Run: pip install "verbicl[dask]"')
    if cap is not None and not labeller.model.is_local and price(labeller.model, 0, 0) is None:
        raise UserError(
            f"The price of {labeller.model.name} is unknown, so a cap cannot hold. Give it with "
            "--price INPUT OUTPUT, in US dollars for a million tokens."
        )


def _read(
    labeller: Labeller, source: Path, options: ReadOptions, skip_bad_rows: bool, progress: Progress
) -> tuple[Sequence[Row], list[str]]:
    reading = read_file(source, labeller.spec, replace(options, label_column=""), progress, any_size=True)
    if not reading.problems:
        return reading.rows, reading.remarks
    if skip_bad_rows and reading.rows:
        return reading.rows, [*reading.remarks, bad_rows(reading, source.name, "Bad rows are left out.")]
    fix = "Mend the file, or label the rest with --skip-bad-rows." if reading.rows else "No row is good."
    raise UserError(f"Nothing was labelled, because {bad_rows(reading, source.name, fix)}")


def _labeller_key(labeller: Labeller) -> str:
    """A price changes no answer, and another model behind the same name does."""
    return digest([keyed(labeller), labeller.model.revision, hub.folder_state(labeller.encoder.name)])


def _predict(
    labeller: Labeller,
    rows: Sequence[Row],
    kept: Checkpoint,
    concurrency: int,
    scheduler: str | None,
    remarks: Remarks,
    progress: Progress,
) -> Sequence[str]:
    """Saves the partitions that are not saved yet, and returns the keys of all."""
    labeller_key, keys, done = _labeller_key(labeller), Spool[str](), 0
    for partition in partitions(rows, labeller_key):
        keys.append(partition.key)
        done += len(partition.examples) * kept.is_complete(partition.key)
    texts_key = reduce(lambda so_far, each: digest([so_far, each.key]), partitions(rows, ""), "")
    for name in kept.changed({"input": texts_key, "labeller": labeller_key}):
        remarks.say(f"The {name} changed after the last run, so a reply was reused only for the same prompt.")

    def advance(texts: int) -> None:
        nonlocal done
        done += texts
        progress("Predicting", min(done, len(rows)), len(rows))

    advance(0)
    waiting = (each for each in partitions(rows, labeller_key) if not kept.is_complete(each.key))
    if scheduler:
        from verbicl_core.workflow.applying.cluster import label_on_cluster

        finished = label_on_cluster(
            scheduler, labeller, waiting, kept.replies, concurrency, advance, progress
        )
    else:
        finished = label_here(labeller, waiting, kept.replies, concurrency, advance, progress)
    with closing(finished):
        for key, predictions in finished:
            kept.save(key, predictions)
    if done < len(rows):  # a partition that repeats an earlier one is passed over
        advance(len(rows) - done)
    return keys


def _answered(
    labeller: Labeller,
    rows: Sequence[Row],
    keys: Sequence[str],
    kept: Checkpoint,
    statuses: Counter[str],
    remarks: Remarks,
) -> Iterator[Row]:
    for row, prediction in zip(rows, chain.from_iterable(map(kept.predictions, keys)), strict=True):
        statuses[prediction.status] += 1
        if prediction.status == "failed" and statuses["failed"] == 1:
            remarks.say(f"The first failure: {prediction.remark}")
        found = attributed(labeller, Example("", row.text, row.context), prediction)
        extra = jsonl.with_extra(predicted_columns(found, remarks), row.extra, remarks)
        yield replace(row, label=prediction.answer.label if prediction.answer else None, extra=extra)
