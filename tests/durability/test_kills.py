"""SIGKILL at 50 moments. The checks after each kill are in tests/support/killing.py."""

import pytest

from tests.support import killing
from tests.support.children import until
from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import Raw, ScriptedServer
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.workflow.jobs import get_job


@pytest.mark.parametrize(
    ("step", "steps_in", "kills"),
    [(killing.save_number, killing.saves_in, 22), (killing.import_number, killing.imports_in, 16)],
)
def test_confirmed_work_is_kept_and_unconfirmed_work_is_whole_or_absent(tmp_path, step, steps_in, kills):
    tally = killing.kill_steps(tmp_path, step, steps_in, kills)
    assert tally.kept >= 2 * kills and tally.file_open >= kills // 4


def test_a_job_resumes_by_itself_and_asks_for_no_stored_reply_again(tmp_path):
    assert killing.kill_predictions(tmp_path, 12).kept >= 12


def test_a_job_that_always_dies_at_one_text_is_given_up(tmp_path):
    answer, answered = fallible(), set()

    def fatal_after_five(prompt):
        if len(answered) < 5:
            answered.add(prompt)
            return answer(prompt)
        worker.kill()
        return Raw(status=None)

    with ScriptedServer(fatal_after_five) as server:
        project = with_labels(tmp_path, server=server)
        project.configure(recipe=Recipe("bm25"))  # It has no trial, so every worker's call is for a text.
        job = killing.queue_prediction(project, concurrency=1)
        for _ in range(4):
            with killing.forked_worker(project) as worker:
                until(lambda: not (worker.is_alive() and get_job(project, job.id).active))
    assert "keeps stopping" in get_job(project, job.id).message
    assert len(server.calls) == 5 + 3
