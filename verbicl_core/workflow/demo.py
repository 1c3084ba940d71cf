"""The whole loop on a sample with nothing to decide, run now or already finished."""

from dataclasses import dataclass
from pathlib import Path

from verbicl_core.models import backend_for, check_settings
from verbicl_core.paths import SUFFIX
from verbicl_core.records import ModelSettings, Progress, silent
from verbicl_core.workflow.accounts import local_user
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.notes.review import accept_all
from verbicl_core.workflow.notes.writer import NotesWritten, make_notes
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.predictors import NoteCount, count_notes
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import create_from_sample, sample_named
from verbicl_core.workflow.projects.finished import open_finished
from verbicl_core.workflow.projects.home import Home
from verbicl_core.workflow.results.comparisons import headline_run
from verbicl_core.workflow.results.scoring import Score, score
from verbicl_core.workflow.select.picks import select

# Small enough for the built-in model to finish in a few minutes on a laptop's CPU.
BUDGET, TEST_EXAMPLES = 12, 20


@dataclass(frozen=True)
class Demo:
    project: Path
    notes: NotesWritten
    note_count: NoteCount
    score: Score


@dataclass(frozen=True)
class FinishedDemo:
    project: Path
    provenance: str
    score: Score


def finished_demo(home: Path, sample: str) -> FinishedDemo:
    """Opens the folder's finished copy of the sample, and scores the run that Results shows first."""
    project = open_finished(Home(home.expanduser().absolute(), local_user()), sample)
    return FinishedDemo(project.path, project.settings.provenance, score(project, headline_run(project).id))


def run_demo(
    home: Path, sample: str, model: ModelSettings, cap: float | None = None, progress: Progress = silent
) -> Demo:
    """Runs the loop in a project of its own. Run again, it resumes that project."""
    check_settings(model)
    path = home / f"{sample_named(sample).title} demo{SUFFIX}"
    opened = Project(path) if path.exists() else create_from_sample(path, sample)
    opened.configure(model=model)
    with opened.capped(cap, "demo") as project:
        select(project, BUDGET, progress=progress)
        reveal(project)
        written = make_notes(project, progress=progress)
        accept_all(project)
        run = predict(
            project,
            limit=None if backend_for(model).capabilities.parallel else TEST_EXAMPLES,
            progress=progress,
            llm_share=1,  # The demo is there to show the notes, which only the language model reads.
        )
    return Demo(path, written, count_notes(project), score(project, run.id))
