"""The Project that notebooks import: the same workflow functions, as methods."""

from typing import Any

from verbicl_core.models.trust import trust
from verbicl_core.workflow import overview, project
from verbicl_core.workflow.data import imports
from verbicl_core.workflow.export import export_to
from verbicl_core.workflow.label import gold
from verbicl_core.workflow.notes import noting, reviewing
from verbicl_core.workflow.predict import predicting, recipe_check, running, trying
from verbicl_core.workflow.results import comparisons, evaluation, report, rounds
from verbicl_core.workflow.select import picks


class Project(project.Project):
    import_file = imports.import_file
    import_rows = imports.import_rows
    select = picks.select
    propose_round = rounds.propose_round
    picked = picks.picked
    reveal = gold.reveal
    make_notes = noting.make_notes
    notes = reviewing.list_notes
    accept_all = reviewing.accept_all
    labeller = predicting.ready_labeller
    predict = predicting.predict
    check_recipes = recipe_check.check_recipes
    predictions = running.predictions_of
    score = evaluation.score
    compare = comparisons.compare
    write_report = report.write_report
    try_sentence = trying.try_sentence
    export = export_to
    status = overview.overview

    def configure(self, **changes: Any) -> None:
        """Changes the named fields of Settings. Naming a model here confirms its server."""
        for model in filter(None, (changes.get("model"), changes.get("writer"))):
            trust(model)
        super().configure(**changes)
