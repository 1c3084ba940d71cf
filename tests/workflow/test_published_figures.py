"""Presets, and what is drawn and printed beside their results."""

import re

import pytest

from tests.support.projects import with_labels
from verbicl_core.metrics.scores import Estimate
from verbicl_core.records import EncoderSettings, ModelSettings
from verbicl_core.store import experiments
from verbicl_core.workflow.experiments.cells import Result, Started
from verbicl_core.workflow.experiments.plans import plan, presets_for
from verbicl_core.workflow.experiments.presets import PRESETS
from verbicl_core.workflow.experiments.published import beside_published, published
from verbicl_core.workflow.experiments.report import as_markdown, curves
from verbicl_core.workflow.experiments.tables import findings
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.projects.datasets import data_sets


@pytest.fixture
def project(tmp_path):
    return with_labels(tmp_path, "reviews")


def scored(project, preset=None, **axes):
    """As if each cell had scored its budget and seed in points."""
    experiment = plan(project, preset, **axes)
    with project.write() as db:
        for cell in experiment.cells:
            score = Estimate(((cell.picking.budget or 99) + cell.picking.seed) / 100, (0, 1))
            result = Result(dict.fromkeys(("macro_f1", "accuracy"), score))
            experiments.put_cell(db, None, "data", "macro_f1", cell, [], result, {})
    return findings(project, Started(experiment, "data", "macro_f1", ""))


def test_each_published_row_is_reached_by_its_preset(project):
    for table in published().tables:
        cells = plan(project, table.presets[0], seeds=(0,)).cells
        reached = {tuple(table.figures_for(cell).values()) for cell in cells}
        assert reached - {()} == {tuple(row[len(table.keys) :]) for row in table.rows}, table.source
        assert {*table.presets} <= {*PRESETS, "grid"}
    assert {name for names in published().catalogue.values() for name in names} <= {*data_sets()}


def test_each_figure_stands_in_its_table_in_the_paper(shared):
    files = {"Verb-ICL": "verb-icl.txt", "FICL": "prediction-feedback.txt"}
    for table in published().tables:
        paper = (shared / "papers" / files[table.paper]).read_text(encoding="utf-8")
        before = paper.partition(f"\n{table.source.partition(', ')[2]}:")[0]
        printed = re.split(r"\n(?:Table|Figure) \d+:", before)[-1]
        for figure in (figure for row in table.rows for figure in row[len(table.keys) :]):
            assert f"\t{figure.replace(' ± ', '')}" in printed, (table.source, figure)


def test_published_figures_are_marked_and_narrow_to_the_projects_data_set(project):
    found = scored(project, "feedback", seeds=(0,))
    assert sum(name.startswith("Published") for name in beside_published(project, found)[0].table[0]) == 9
    project.configure(provenance=data_sets()["poem-sentiment"].provenance)
    f1, accuracy = beside = beside_published(project, found)
    assert [row["Published: Poem"] for row in f1.table[:3]] == ["72.55", "55.08", "64.37"]
    assert list(accuracy.table[0]) == ["Retriever", "Design", "Yours", "Published: Poem"]
    assert "another model, prompt or split" in as_markdown(found, beside)


def test_a_table_of_two_classes_names_the_one_that_it_scores(tmp_path):
    project = Project.create(tmp_path / "irony.verbicl", "classify", ["irony", "non-irony"])
    project.configure(encoder=EncoderSettings("none"))
    found = findings(project, Started(plan(project), "data", "binary_f1", ""))
    assert 'F1 of "irony"' in as_markdown(found)


def test_a_setting_that_no_paper_reports_has_no_published_figure(project):
    assert beside_published(project, scored(project, selectors=("balanced",), budgets=(30,))) == []


def test_a_task_is_offered_only_the_presets_that_it_can_run(tmp_path):
    offered = presets_for(with_labels(tmp_path, "commands").task)
    assert "note-designs" in offered
    assert not {"feedback", "orders", "fine-tuning"} & {*offered}


def test_curves_follow_the_budget_with_the_whole_pool_as_a_level(project):
    models = (ModelSettings("<b>one"), ModelSettings("two"))
    figure = curves(scored(project, selectors=("random", "whole-pool"), designs=("none",), models=models))
    first, *_, level = figure.data
    assert (first.x, first.y, first.error_y.array) == (
        (16, 64),
        pytest.approx((17, 65)),
        pytest.approx((1, 1)),
    )
    assert level.y == pytest.approx((100, 100))
    assert first.name == "Random, &lt;b&gt;one, No feedback"


def test_curves_follow_the_shots_or_the_wrong_share_at_one_budget(project):
    assert curves(scored(project, "shots")).data[1].x == (2, 4, 6, 8, 12)
    assert curves(scored(project, "wrong-share")).data[1].x == (0, 0.25, 0.5, 0.75, 1)
    assert curves(scored(project, "orders")) is None
