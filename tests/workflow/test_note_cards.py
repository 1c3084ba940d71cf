"""Notes on conventions, from writing to a verdict on a whole card, against a model with two habits."""

import json
import subprocess
from dataclasses import replace

import pytest

from tests.support.browser import VERBICL
from tests.support.reviewing import APART, OLD, Habitual, relabel, with_habits
from tests.support.scripted_server import Fault, ScriptedServer
from tests.support.team import as_role
from verbicl_core.errors import UserError
from verbicl_core.records import Term
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.export.guide import guide_markdown
from verbicl_core.workflow.notes.review import Review, apply_reviews, note_records, review_card
from verbicl_core.workflow.notes.review_jobs import forecast_trial, rewrite_note
from verbicl_core.workflow.roles import Forbidden


@pytest.fixture
def server():
    with ScriptedServer(Habitual()) as running:
        yield running


@pytest.fixture
def project(tmp_path, server):
    return with_habits(tmp_path, server)


def states(card):
    return [note.state for note in card.notes]


def prompt_of(project, server):
    project.labeller().label(["The cellar pump and an old fan"])
    return server.prompts[-1]


def test_mistakes_are_found_with_the_recipe_that_will_run_and_share_cards(project, server):
    done = project.make_notes()
    assert (done.mistakes, done.written, done.cards, done.one_offs) == (12, 11, 2, 1)
    assert [(card.text, len(card.notes)) for card in project.note_cards()] == [(APART, 8), (OLD, 3)]
    assert len({record["group"] for record in note_records(project)}) == project.status().cards == 2
    # A run first tries the model on the labels, and finds each of those replies bought already.
    calls = len(server.calls)
    project.configure(recipe=replace(project.settings.recipe, notes="none"))
    project.labeller()
    assert (project.make_notes().written, len(server.calls)) == (0, calls)


def test_the_papers_preset_writes_a_note_on_each_mistake_and_either_kind_replaces_the_other(project):
    project.make_notes()
    assert project.make_notes(preset="paper").cards == len(project.note_cards()) == len(project.notes()) == 12
    project.make_notes()
    assert [card.text for card in project.note_cards()] == [APART, OLD]
    with pytest.raises(UserError, match="no preset"):
        project.make_notes(preset="other")


def test_one_verdict_covers_a_card_and_spares_what_was_judged_note_by_note(project, server):
    project.make_notes()
    apart, old = project.note_cards()
    first, second, third = (note.id for note in old.notes)
    apply_reviews(project, [Review(first, "reject"), Review(second, "split")])
    assert (project.review_card(third, "accept"), project.review_card(apart.lead.id, "edit", "Mine")) == (
        1,
        8,
    )
    assert [states(card) for card in project.note_cards()] == [
        ["edited"] * 8,
        ["rejected", "accepted"],
        ["pending"],
    ]
    assert prompt_of(project, server).count("- Mine") == 1
    assert guide_markdown(project).count("Mine") == 1
    with pytest.raises(UserError, match="no action"):
        project.review_card(first, "approve")


def test_a_new_mistake_takes_its_cards_wording_and_a_rejected_convention_is_not_offered_again(
    tmp_path, server
):
    late = ["The [attic] {pipe} burst.", "One old {oven} smokes."]
    project = with_habits(tmp_path, server)
    project.make_notes()
    apart, old = project.note_cards()
    project.review_card(apart.lead.id, "edit", "Mine")
    project.review_card(old.lead.id, "reject")
    server.answer.add(project, late)
    assert project.make_notes().written == 2
    apart, old = project.note_cards()
    assert ({note.text for note in apart.notes}, states(apart)[-2:]) == ({"Mine"}, ["pending"] * 2)
    assert states(old) == ["rejected"] * 3


def test_a_card_whose_writer_gave_no_reply_is_written_the_next_time(project, server):
    habitual = server.answer
    server.answer = lambda prompt: Fault(400, "No") if 'Leave "old"' in prompt else habitual(prompt)
    done = project.make_notes()
    assert (done.cards, done.failed) == (1, 1)
    server.answer = habitual
    project.make_notes()
    assert [card.text for card in project.note_cards()] == [APART, OLD]


def test_accept_all_leaves_a_card_that_contradicts_its_label_until_it_is_reworded(project, server):
    server.answer.notes['Leave "old"'] = 'Adjectives describe things, so mark "old boiler" as Equipment.'
    project.make_notes()
    assert project.accept_all() == 8
    _, old = project.note_cards()
    assert (old.marked, states(old)) == (True, ["pending"] * 3)
    assert "label" in {record["contradicts"] for record in note_records(project)}
    server.answer.notes['Leave "old"'] = "Adjectives of age stay outside an Equipment."
    rewrite_note(project, old.lead.id, "", "agree with the label", "key", whole_card=True)
    assert (
        "agree with the label" in server.prompts[-1] and "### Labels that go against it" in server.prompts[-1]
    )
    assert project.accept_all() == 3
    assert {note.text for note in project.note_cards()[1].notes} == {server.answer.notes['Leave "old"']}


def test_a_trial_costs_no_more_than_its_forecast_ranks_the_cards_and_filters_nothing(project, server):
    project.make_notes()
    apart, old = project.note_cards()
    project.review_card(apart.lead.id, "edit", "Useless words")
    project.review_card(old.lead.id, "edit", 'Leave "old" out.')
    most, calls = forecast_trial(project, 2).calls, len(server.calls)
    assert project.try_notes().tried == 2
    assert 0 < len(server.calls) - calls <= most
    old, apart = project.note_cards()
    assert (old.effect.fixes, apart.effect.fixes, apart.effect.breaks) == (3, 0, 0)
    assert old.effect.broken == {"timer": 1}
    assert {"Useless words", 'Leave "old" out.'} == {
        hint.text for each in project.labeller().predictor.demonstrations for hint in each.hints
    }
    project.review_card(old.lead.id, "edit", 'Leave "old" out, as in "boiler".')
    assert project.try_notes().tried == 1
    assert set(project.note_cards()[0].effect.fixed) == {"fan", "heater"}


def test_a_promoted_convention_joins_the_guidelines_once_and_undo_takes_it_out(project, server):
    apply_edit(project, Edit(guidelines="Be exact."))
    project.make_notes()
    note, wording = project.note_cards()[0].lead, APART.replace(": 4 of 4 labels", "")
    with pytest.raises(Forbidden):
        review_card(as_role(project, "reviewer"), note.id, "promote")
    project.review_card(note.id, "promote")
    card = project.note_cards()[0]
    assert project.task.spec.guidelines == f"Be exact.\n- {wording}"
    assert card.in_guidelines and not card.marked and all(note.in_use for note in card.notes)
    assert prompt_of(project, server).count(wording) == 1
    apply_reviews(project, [Review(each.id, "undo", each.revision) for each in card.notes])
    assert (project.task.spec.guidelines, project.note_cards()[0].text) == ("Be exact.", APART)


def test_a_card_outlives_a_changed_label_and_a_new_name(project):
    project.make_notes()
    relabel(project, "fan", [])
    assert sorted(states(project.note_cards()[1])) == ["pending", "pending", "stale"]
    apply_edit(project, Edit({"labels": {"Location": Term("Room")}}))
    card = project.note_cards()[0]
    assert (len(card.notes), card.state) == (8, "stale")
    assert card.convention.startswith("Room stands") and card.text.startswith("Room stands")


def test_the_commands_work_on_whole_cards(project):
    def run(*options):
        done = subprocess.run([*VERBICL, "review", project.path, *options], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    project.make_notes()
    apart, old = (str(card.lead.id) for card in project.note_cards())
    done = run("--whole-card", "--accept", apart, "--promote", old, "--try-all", "--json")
    counts = {"accepted": 8, "edited": 0, "rejected": 0, "promoted": 3, "tried": 1, "failed": 0, "in_use": 11}
    assert json.loads(done.stdout) == counts and "Up to 16 calls" in done.stderr
    listing = run().stdout
    assert listing.count(APART) == 1 and "(8 notes)" in listing and "and makes 0 on" in listing
    assert (
        listing.count("Text:") == 6 and f"More notes: 5 accepted. List them with --card {apart}." in listing
    )
    whole = run("--card", apart).stdout
    assert whole.count("Text:") == 8 and all(
        project.task.describe(note.mistake) in whole for note in project.note_cards()[0].notes
    )
    assert len(json.loads(run("--card", old, "--json").stdout)["notes"]) == 3
    names = subprocess.run([*VERBICL, "labels", project.path], capture_output=True, text=True).stdout
    assert f"Guidelines\n  {project.task.spec.guidelines}" in names
