"""What an exported labeller says of how it answered in its project."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from tests.support.projects import QUICK_STUDENT, fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.labeller import Labeller
from verbicl_core.workflow.export import export_to
from verbicl_core.workflow.predict.prediction import predict
from verbicl_core.workflow.predict.runs import predictions_of
from verbicl_core.workflow.results.audits import draw_audit


def reference(project, subject="labeller", **options):
    export_to(project, subject, path := project.path.with_suffix(".json"), **options)
    return Labeller.load(path).reference


def test_a_labeller_carries_the_best_run_of_the_same_predictor(tmp_path):
    recipe = Recipe("random")
    with ScriptedServer(fallible("reviews")) as server:
        project = with_labels(tmp_path, "reviews", server=server)
        project.configure(recipe=recipe)
        few = predict(project, limit=5)
        assert reference(project, run_id=few.id) is None
        pool = predict(project, "pool", limit=25)
        predict(project, recipe=replace(recipe, shots=2), limit=20)
        assert reference(project, run_id=pool.id).source == "pool"
        draw_audit(project, pool.id, size=4)
        assert reference(project, run_id=pool.id).source == "audit"
        test = predict(project, limit=22)
    found, predicted = (
        reference(project, run_id=pool.id),
        [each for _, each in predictions_of(project, test.id)],
    )
    assert (found.source, found.profile.names) == ("test", Counter(each.answer.label for each in predicted))
    assert found.profile.confidences == tuple(sorted(each.confidence for each in predicted))
    assert reference(project, current=True) == found
    saved = json.loads((path := project.path.with_suffix(".json")).read_bytes())
    saved["reference"]["profile"]["texts"] = 1
    path.write_text(json.dumps(saved))
    with pytest.raises(UserError, match=r'damaged at "reference\.profile"'):
        Labeller.load(path)


def test_a_new_student_is_tried_on_the_test_set(tmp_path):
    project = with_labels(tmp_path, "reviews")
    project.configure(student=QUICK_STUDENT)
    found = reference(project, "student")
    assert (found.source, found.profile.texts, len(found.profile.confidences)) == ("test", 40, 40)
