"""Makes the finished samples, from real runs of the built-in model and the student.

    python -m scripts.finish_samples FOLDER [SAMPLE ...]

The projects are kept in FOLDER, so a second run goes on where the first stopped. Each sample's verdicts.toml says what
to do with each card of notes. A card with no verdict is printed, and its sample is left unfinished.
"""

import argparse
import json
import lzma
import sqlite3
import sys
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from verbicl_core.predictors.icl.recipe import RECOMMENDED
from verbicl_core.predictors.student.base import StudentSettings
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.notes.review import list_cards, review_card
from verbicl_core.workflow.notes.writer import make_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import create_from_sample, sample_named, samples
from verbicl_core.workflow.projects.finished import stored_file
from verbicl_core.workflow.results.audits import reveal_audit
from verbicl_core.workflow.results.comparisons import make_baseline
from verbicl_core.workflow.results.counterparts import complete_pair
from verbicl_core.workflow.results.scoring import score
from verbicl_core.workflow.select.picks import select
from verbicl_core.workflow.wording import short_name

# The labels and the verdicts are a model's, and are recorded as such.
AUTHOR = "A language model"
# With this many labels, every prompt begins with the same examples, which the model reads only once.
PICKS = 16
RECIPE = replace(RECOMMENDED, retriever="groups")
# These have long answers, which are slow on a CPU. So the model writes one free reply in place of searching within a
# grammar, and sees only four examples when its mistakes on the picks are found.
LONG_ANSWERS = {"bookings", "companies", "incidents"}
FREE_REPLIES = replace(RECIPE, constrained=False)
FEW_EXAMPLES = replace(FREE_REPLIES, retriever="set-bsr", shots=4)


def labelled(folder: Path, name: str) -> Project:
    sample, path = sample_named(name), folder / f"{name}.verbicl"
    project = Project(path, AUTHOR) if path.exists() else create_from_sample(path, name, AUTHOR)
    provenance = (
        f"{sample.provenance} The runs that came with it are by {short_name(project.settings.model)} "
        "and the student. A larger language model reviewed the notes, and no person did."
    )
    # Only the full student can read a text's context, such as a review's aspect.
    effort = "full" if sample.preview[0].context else "quick"
    project.configure(student=StudentSettings(effort), provenance=provenance)
    select(project, PICKS)
    reveal(project)
    return project


def review(project: Project, name: str) -> bool:
    """Applies the sample's verdicts. Returns whether every card has one."""
    file = stored_file(name).with_name("verdicts.toml")
    listed = tomllib.loads(file.read_text(encoding="utf-8"))["card"] if file.exists() else []
    verdicts = {each["note"]: each for each in listed}
    for card in list_cards(project):
        if not card.awaits_verdict:
            continue
        if verdict := verdicts.get(card.text):
            review_card(project, card.lead.id, verdict["action"], verdict.get("wording"))
        else:
            print(f"{file} lacks a verdict on:\n[[card]]\nnote = {json.dumps(card.text)}", file=sys.stderr)
    return not any(card.awaits_verdict for card in list_cards(project))


def make_runs(project: Project) -> dict[str, int]:
    """Scores the student and the model on the test set, then has the student label the pool, and audits that."""
    student = predict(project, llm_share=0)
    model = complete_pair(project, student.id).model
    assert model
    without_notes = make_baseline(project, model.id)
    pool = predict(project, "pool", llm_share=0)
    reveal_audit(project, pool.id)
    return {
        "student": student.id,
        "with notes": model.id,
        "without notes": without_notes.id,
        "audit": pool.id,
    }


def store(project: Project, name: str) -> None:
    with TemporaryDirectory() as folder:
        project.backup(copy := Path(folder, project.path.name))
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("vacuum")
        stored_file(name).write_bytes(lzma.compress(copy.read_bytes(), preset=6 | lzma.PRESET_EXTREME))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("samples", nargs="*", default=list(samples()))
    options, unfinished = parser.parse_args(), []
    for name in options.samples:
        project = labelled(options.folder, name)
        if not list_cards(project):
            project.configure(recipe=FEW_EXAMPLES if name in LONG_ANSWERS else RECIPE)
            make_notes(project)
        if not review(project, name):
            unfinished.append(name)
            continue
        project.configure(recipe=FREE_REPLIES if name in LONG_ANSWERS else RECIPE)
        scores = {title: score(project, run).value for title, run in make_runs(project).items()}
        project.configure(recipe=RECIPE)
        store(project, name)
        print(name, ", ".join(f"{title} {value:.1%}" for title, value in scores.items()), flush=True)
    if unfinished:
        sys.exit(f"These wait for verdicts: {', '.join(unfinished)}.")


if __name__ == "__main__":
    main()
