"""Fits a Labeller's weights once, for every step that predicts with it."""

from dataclasses import replace

from verbicl_core import hub
from verbicl_core.models import identified
from verbicl_core.predictors.icl.fitting import fitted, needs_fitting
from verbicl_core.predictors.icl.labeller import Labeller
from verbicl_core.records import Progress, digest, silent
from verbicl_core.store import fits
from verbicl_core.workflow.predict.keys import keyed
from verbicl_core.workflow.project import Project


def fit(
    project: Project, labeller: Labeller, concurrency: int | None = None, progress: Progress = silent
) -> Labeller:
    """Returns the Labeller ready to predict. If its recipe needs a trial on the labels, that is made only once."""
    if known := stored_fit(project, labeller):
        return known
    ready = fitted(labeller, project.replies, concurrency or project.settings.concurrency, progress)
    # The trial's replies may have shown that another model now stands behind the name.
    key = _key(project, labeller)
    with project.write() as db:
        fits.put(db, key, ready.weights, ready.trial)
    return ready


def stored_fit(project: Project, labeller: Labeller) -> Labeller | None:
    """Returns what `fit` would, or None if that needs a trial which has not been made."""
    project.person.require("spend")
    if not needs_fitting(labeller):
        return labeller
    key = _key(project, labeller)
    with project.read() as db:
        earlier = fits.get(db, key)
    return replace(labeller, weights=earlier[0], trial=earlier[1]) if earlier else None


def _key(project: Project, labeller: Labeller) -> str:
    revision = identified(labeller.model, project.replies).revision
    return digest([keyed(labeller), revision, hub.folder_state(labeller.encoder.name)])
