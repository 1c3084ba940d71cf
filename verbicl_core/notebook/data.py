"""A Project's methods for bringing texts in, describing the task, and taking labels out."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from verbicl_core.errors import UserError
from verbicl_core.formats import ReadOptions, WriteResult, frames
from verbicl_core.notebook.arguments import RunId, Texts, listed, run_number, text_id, with_columns
from verbicl_core.notebook.messages import for_python, naming_arguments
from verbicl_core.notebook.progress import ShowProgress, reporting
from verbicl_core.notebook.tables import by_id, text_cells
from verbicl_core.proposals import ProposedClass
from verbicl_core.records import Example, Json, Row, Split, Term
from verbicl_core.tasks import Vocabulary
from verbicl_core.workflow import proposals
from verbicl_core.workflow.data import imports, task_edits
from verbicl_core.workflow.data.frame_imports import import_items
from verbicl_core.workflow.data.imports import ImportChoices, ImportResult, LabelUse
from verbicl_core.workflow.data.task_edits import Edit, EditResult
from verbicl_core.workflow.export import export, export_to
from verbicl_core.workflow.predict.forecasts import Forecast
from verbicl_core.workflow.predict.try_sentence import context_fields
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.proposals import Proposal
from verbicl_core.workflow.results.default_runs import result_runs

Rows = Literal["pool", "predictions", "labels", "corrected", "examples", "notes", "history"]
# These are the columns of an export that say what a text's label is, and where it came from.
_OF_THE_LABEL = (
    "label",
    "labelled_by",
    "answered_by",
    "status",
    "confidence",
    "above_threshold",
    "gold",
    "split",
)


def terms_of(names: Iterable[Any] | Mapping[str, str]) -> list[Term]:
    if isinstance(names, Mapping):
        return [Term(text_id(name), definition) for name, definition in names.items()]
    given = (each for each in listed(names) if frames.plain(each) is not None)
    return [each if isinstance(each, Term) else Term(text_id(each)) for each in given]


class DataSteps(Project):
    @naming_arguments()
    def import_rows(
        self,
        rows: Texts,
        split: Split | None = None,
        use: LabelUse | None = None,
        *,
        text_column: str | None = None,
        label_column: str | None = None,
        id_column: str | None = None,
        context_columns: Iterable[str] | None = None,
        label_names: Iterable[str] | Mapping[Any, str] | None = None,
        options: ReadOptions | None = None,
        skip_bad_rows: bool = False,
        test_share: float = 0.0,
        seed: int = 0,
        replace_gold: bool = False,
        replace_labels: bool | None = None,
        keep_repeats: bool = False,
        source: str = "",
        progress: ShowProgress = None,
    ) -> ImportResult:
        """Adds texts, and any labels that come with them, all or nothing. A known text is not added again.

        Args:
            rows: A DataFrame, a Series, an array, a Hugging Face dataset, or any strings or dictionaries.
            split: "pool" or "test". By default, rows go where their `split` column says, or else to the pool.
            use: "labels" takes the pool's labels as finished work. Otherwise they are gold, which stays hidden.
            text_column: The column that holds the text. It is needed only where several could.
            label_column: The column that holds the labels, or "" for none. By default it is recognised.
            id_column: The column that holds the ids. By default it is "id", or else the index.
            context_columns: The columns that the model sees with each text, such as an aspect.
            label_names: The names of numbered labels, in order or by number. A ClassLabel column has its own.
            options: Other ways of reading, such as `ReadOptions(label_columns=("city", "nights"))`.
            skip_bad_rows: Whether to import the rest, where some rows have no text or a label that does not fit.
            test_share: The share of the new texts to hold out as a test set, drawn with `seed`.
            replace_gold: Whether the rows may replace gold that differs.
            replace_labels: Where finished labels differ, True takes the rows' and False keeps the project's.
            keep_repeats: Whether to add a known text again if it has another id.
            source: A name for this import, which the Data page shows.

        Returns:
            The counts of what was added, with `remarks` on anything that was guessed or left out.

        Raises:
            UserError: A column is unclear, a row is bad, or labels differ and no argument says which to keep.

        >>> project.import_rows(reviews, text_column="body", label_column="stars", use="labels", test_share=0.2)
        >>> project.import_rows(dataset["test"], "test")
        """
        if isinstance(rows, str):
            raise UserError("Give a list of texts or a table. To import a file, use `import_file`.")
        items, choices = list(frames.items_of(rows)), ImportChoices(test_share=test_share, seed=seed)
        choices |= {
            "replace_gold": replace_gold,
            "replace_labels": replace_labels,
            "keep_repeats": keep_repeats,
        }
        options = with_columns(options, text_column, label_column, id_column, context_columns, label_names)
        with reporting(progress) as choices["progress"]:
            if all(isinstance(each, Row) for each in items):
                return _reworded(imports.import_rows(self, items, split, use, source=source, **choices))
            index = frames.index_of(rows, len(items)).tolist()
            return _reworded(
                import_items(
                    self,
                    items,
                    index,
                    split,
                    use,
                    options,
                    skip_bad_rows=skip_bad_rows,
                    source=source,
                    **choices,
                )
            )

    @naming_arguments()
    def import_file(
        self,
        path: str | Path,
        split: Split | None = None,
        use: LabelUse | None = None,
        options: ReadOptions | None = None,
        *,
        text_column: str | None = None,
        label_column: str | None = None,
        skip_bad_rows: bool = False,
        test_share: float = 0.0,
        seed: int = 0,
        replace_gold: bool = False,
        replace_labels: bool | None = None,
        keep_repeats: bool = False,
        progress: ShowProgress = None,
    ) -> ImportResult:
        """Reads a file or a folder, and imports its rows. `options` say how, where that cannot be recognised.

        The other arguments, the result and the errors are those of `import_rows`.

        >>> project.import_file("pool.csv", use="labels", test_share=0.2)
        """
        if frames.is_table(path) or pd.api.types.is_list_like(path):
            raise UserError("`import_file` takes a path. To import a table or a list, use `import_rows`.")
        choices = ImportChoices(test_share=test_share, seed=seed)
        choices |= {
            "replace_gold": replace_gold,
            "replace_labels": replace_labels,
            "keep_repeats": keep_repeats,
        }
        path, options = Path(path).expanduser(), with_columns(options, text_column, label_column)
        with reporting(progress) as choices["progress"]:
            return _reworded(
                imports.import_file(self, path, split, use, options, skip_bad_rows=skip_bad_rows, **choices)
            )

    def edit_task(
        self,
        *,
        guidelines: str | None = None,
        add: Iterable[str | Term] | Mapping[str, str] = (),
        define: Mapping[str, str] | None = None,
        rename: Mapping[str, str] | None = None,
        remove: Iterable[str] = (),
        vocabulary: Vocabulary = "labels",
    ) -> EditResult:
        """Changes the guidelines or the label names, with every label and note that uses them. Returns what changed.

        Args:
            guidelines: What annotators and the model are told, in place of the present text.
            add: New names, or a dictionary of their definitions.
            define: New definitions, by present name.
            rename: New names, by present name.
            remove: Names that no label uses.
            vocabulary: "roles" or "relations", to change those names instead.

        Raises:
            UserError: A name is unknown, taken or still in use. Nothing is then changed.

        >>> project.edit_task(guidelines="Sarcasm is negative.", add={"mixed": "Both praise and blame"})
        """
        terms, define, rename = (
            {term.name: term for term in self.task.terms(vocabulary)},
            define or {},
            rename or {},
        )
        changed: dict[str, Term | None] = {}
        for name in {*define, *rename}:
            term = terms.get(name, Term(name))
            changed[name] = replace(
                term, name=rename.get(name, name), definition=define.get(name, term.definition)
            )
        changed |= dict.fromkeys(listed(remove))
        edit = Edit({vocabulary: changed}, {vocabulary: tuple(terms_of(add))}, guidelines)
        if merged := task_edits.plan(self.task.spec, edit).merged:
            raise UserError(
                f'The new name of "{min(merged)}" is taken. Choose another, or join the two on the Data page.'
            )
        return task_edits.apply_edit(self, edit)

    def set_schema(self, schema: Json, renames: Mapping[str, str] | None = None) -> EditResult:
        """Replaces the fields by those of a JSON Schema or a pydantic model, and returns what changed.

        Raises UserError, and changes nothing, if the schema is unsupported or a labelled value does not fit it.

        >>> project.set_schema(Booking, renames={"town": "city"})
        """
        return task_edits.set_schema(self, schema, renames)

    def propose_classes(
        self, count: int | None = None, ask_model: bool = False, progress: ShowProgress = None
    ) -> Proposal:
        """Clusters the pool, and returns a proposed class for each cluster. The task does not change.

        By default the `count` suits the texts. Names come from distinctive phrases, or with `ask_model` from the
        language model. Raises UserError if the task is not one of classes.

        >>> project.accept_classes(project.propose_classes().classes)
        """
        with reporting(progress) as report:
            return proposals.propose_classes(self, count, ask_model, report)

    def forecast_naming(self, proposal: Proposal) -> Forecast:
        """Returns the calls, cost and time that `name_classes` would take.

        >>> project.forecast_naming(proposal).cost
        """
        return proposals.forecast_naming(self, proposal)

    def name_classes(self, proposal: Proposal, progress: ShowProgress = None) -> Proposal:
        """Returns the proposal with names and definitions from the language model, at one call for each class.

        >>> project.accept_classes(project.name_classes(proposal).classes)
        """
        with reporting(progress) as report:
            return proposals.name_classes(self, proposal, report)

    def accept_classes(self, classes: Iterable[ProposedClass | Term]) -> list[Term]:
        """Adds the classes to the task, and returns those that it did not have. Classes with one name are merged.

        >>> first, *others = proposal.classes
        >>> project.accept_classes([Term("billing", first.definition), *others])
        """
        return proposals.accept_classes(self, classes)

    def to_pandas(
        self,
        subject: Rows = "pool",
        run_id: RunId | None = None,
        *,
        like: Texts | None = None,
        text_column: str | None = None,
        with_gold: bool = False,
    ) -> pd.DataFrame:
        """Returns what `export` would write, as a DataFrame indexed by id.

        Args:
            subject: "pool" is every pool text, with your label or else a run's prediction. The others are "labels",
                "predictions", "corrected" (labels and gold), "examples" (every text), "notes" and "history".
            run_id: The run, for "pool" and "predictions".
            like: A table or texts to line the result up with. It then has their index, and only the label's columns.
                Rows are matched by their text, and one that has no match is left blank.
            text_column: The column of `like` that holds the text, if that is unclear.
            with_gold: Whether to add the hidden gold.

        Raises:
            UserError: There is no such subject, or it needs a run and there is none.

        >>> reviews["label"] = project.to_pandas("pool", like=reviews)["label"]
        """
        records = self._records(subject, run_number(self, run_id), with_gold)
        if subject in ("notes", "history"):
            return pd.DataFrame(records)
        found = [Example(each.pop("id"), each.pop("text"), each.pop("context", {})) for each in records]
        rows = [
            text_cells(example) | {"label": None} | each for example, each in zip(found, records, strict=True)
        ]
        frame = by_id(rows, ["text", "label"])
        if like is None:
            return frame
        items = list(frames.items_of(like))
        index = frames.index_of(like, len(items))
        wanted = frames.examples_of(iter(items), self.task, text_column, context_fields(self))
        # Copies of a text may have different labels, so the copy with the row's own id comes first.
        places: dict[object, int] = {}
        for place, each in enumerate(found):
            places.setdefault(_key(each), place)
            places[each.id, _key(each)] = place
        ids = (
            item.get("id", at) if isinstance(item, Mapping) else at
            for item, at in zip(items, index, strict=True)
        )
        keys = zip(map(text_id, ids), map(_key, wanted), strict=True)
        order = [places.get(key, places.get(key[1], -1)) for key in keys]
        columns = [name for name in _OF_THE_LABEL if name in frame]
        return frame[columns].reset_index(drop=True).reindex(order).set_axis(index)

    def export(
        self,
        subject: str,
        path: str | Path,
        format: str | None = None,
        run_id: RunId | None = None,
        *,
        with_gold: bool = False,
        current: bool = False,
        progress: ShowProgress = None,
    ) -> WriteResult:
        """Writes a file, and returns its bytes with `remarks` on what it leaves out.

        Args:
            subject: Any that `to_pandas` takes, or "guide", "labeller" or "student".
            path: The file to write.
            format: By default, the one that the suffix of `path` names, or else JSONL.
            run_id: The run to export from.
            with_gold: Whether to add the hidden gold.
            current: Whether to export a labeller or a student of the project as it is now, instead of a run's.

        Raises:
            UserError: The subject, format and run do not go together, or the file cannot be written.

        >>> project.export("pool", "labelled.xlsx")
        """
        run = run_number(self, run_id)
        with reporting(progress) as report:
            return export_to(
                self, subject, path, format, run, with_gold=with_gold, current=current, progress=report
            )

    def _records(self, subject: Rows, run: int | None, with_gold: bool) -> list[dict[str, Json]]:
        def exported(what: Rows) -> list[dict[str, Json]]:
            return list(
                map(json.loads, export(self, what, "jsonl", run, with_gold=with_gold).data.splitlines())
            )

        runs = result_runs(self, with_baselines=False)
        if subject != "pool" or run or any(each.finished and each.split == "pool" for each in runs):
            return exported(subject)
        # Before any run, the pool has only people's labels.
        labelled = {each["id"]: each for each in exported("labels") if each["split"] == "pool"}
        pool = (each for each in exported("examples") if each["split"] == "pool")
        unlabelled = (
            each | {"label": None} | ({"gold": each.get("label")} if with_gold else {}) for each in pool
        )
        return [labelled.get(each["id"], each) for each in unlabelled]


def _key(example: Example) -> tuple[str, frozenset[tuple[str, str]]]:
    return example.text, frozenset(example.context.items())


def _reworded(result: ImportResult) -> ImportResult:
    return replace(result, remarks=list(map(for_python, result.remarks)))
