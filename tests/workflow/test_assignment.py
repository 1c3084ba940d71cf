"""Several people on one batch: who gets what, what each can see, and their agreement."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from uuid import uuid4

import pytest

from tests.support.audits import with_pool_run
from tests.support.browser import OWNER
from tests.support.data import exported
from tests.support.labelling import stored, to_label
from tests.support.projects import with_picks
from tests.support.team import as_role, with_team
from verbicl_core.errors import ConflictError, UserError
from verbicl_core.records import Row, Term, to_json
from verbicl_core.store import batches
from verbicl_core.store.batches import DEMONSTRATIONS, REFERENCE
from verbicl_core.workflow import accounts, jobs
from verbicl_core.workflow.data.imports import import_rows
from verbicl_core.workflow.data.task_edits import Edit, apply_edit
from verbicl_core.workflow.label.annotations import Save, save_label, skip, unskip
from verbicl_core.workflow.label.assignment import batch_progress, split_batch, take_over, waiting_counts
from verbicl_core.workflow.label.flags import clear_automatic_flags, set_flag
from verbicl_core.workflow.label.gold import reveal
from verbicl_core.workflow.label.queue import read_queue
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.results.audits import draw_audit, reveal_audit, sample_of
from verbicl_core.workflow.results.evaluation import evaluate, gold_of_test_set
from verbicl_core.workflow.results.report import method_facts
from verbicl_core.workflow.results.summary import summarise
from verbicl_core.workflow.results.thresholds import set_threshold
from verbicl_core.workflow.roles import Forbidden, Person
from verbicl_core.workflow.select.picks import select_reference
from verbicl_core.workflow.team.adjudication import adjudicate_with, agreement_on, dispute_counts, disputes_in
from verbicl_core.workflow.team.inbox import read_inbox


def classes(folder, count, spares=0):
    return to_label(
        folder, "classify", [f"text {n}" for n in range(count + spares)], ["pos", "neg"], spares=spares
    )


def waiting(project, batch=DEMONSTRATIONS):
    return [entry.example.id for entry in read_queue(project, batch).entries if entry.waiting]


def save(project, example_id, label="pos", replaces=None, **options):
    save_label(project, Save(key := uuid4().hex, example_id, label, replaces, 3.0), **options)
    return key


def test_with_no_split_people_working_at_once_never_get_the_same_example(tmp_path):
    project = classes(tmp_path, 24)

    def work(person):
        seen = set()
        while hand := waiting(person):
            seen.update(hand)
            for each in hand:
                save(person, each)
        return seen

    with ThreadPoolExecutor(3) as pool:
        seen = list(pool.map(work, with_team(project, "ada", "bo", "cy")))
    assert sum(map(len, seen)) == len(stored(project)) == 24


def test_the_first_to_come_leaves_some_and_an_owner_alone_has_everything(tmp_path, monkeypatch):
    project = classes(tmp_path, 9)
    ada, bo = with_team(project, "ada", "bo")
    assert (waiting(ada), waiting(bo), waiting(ada)) == (list("012"), list("345"), list("012"))
    assert read_queue(ada).count("Unlabelled") == 6
    assert len(waiting(project)) == 9
    monkeypatch.setenv("VERBICL_URL", "http://127.0.0.1:8501")
    assert waiting(as_role(project, "owner", OWNER.name)) == list("678")
    for refused in (save, skip):
        with pytest.raises(ConflictError, match="someone else"):
            refused(ada, "3")


def test_a_hand_left_for_an_hour_goes_to_someone_with_nothing_to_do(tmp_path):
    project = classes(tmp_path, 2)
    ada, bo = with_team(project, "ada", "bo")
    assert (waiting(ada), waiting(bo)) == (["0"], ["1"])
    save(bo, "1")
    assert waiting(bo) == []
    with project.write() as db:
        db.execute("update assignments set at = '2020-01-01T00:00:00.000+00:00'")
    assert (waiting(bo), waiting(ada)) == (["0"], [])
    save(ada, "0")  # it had been waiting in her browser
    assert waiting(bo) == []


def test_a_split_has_its_overlap_and_keeps_it_as_things_change(tmp_path):
    project = classes(tmp_path, 30, spares=11)
    people = with_team(project, "ada", "bo", "cy", "di")
    ada, bo, cy, di = people

    def copies():
        return Counter(Counter(each for person in people for each in waiting(person)).values())

    assert split_batch(project, ["ADA", "bo", "cy"], 0.2).shared == 6
    assert [len(waiting(each)) for each in people] == [12, 12, 12, 0]
    assert [len({*waiting(a)} & {*waiting(b)}) for a, b in combinations(people[:3], 2)] == [2, 2, 2]
    skip(ada, next(each for each in waiting(ada) if each not in waiting(bo) + waiting(cy)))
    assert copies() == {1: 24, 2: 6}
    with project.write() as db:
        batches.append(db, DEMONSTRATIONS, map(str, range(31, 41)), "random")
    assert copies() == {1: 32, 2: 8}
    accounts.remove_person(tmp_path, OWNER, people.pop(2).author)
    assert copies() == {1: 32, 2: 8}
    split_batch(project, ["ada", "bo", "di"], 0.1, 3)
    assert copies() == {1: 36, 3: 4} and waiting(di)
    assert split_batch(project, []).division is None and set(copies()) == {1}
    for bad in ((["ada", "cy"], 0), (["ada"], 0.5), (["ada", "bo"], 20), (["ada", "bo"], 0.5, 3)):
        with pytest.raises(UserError):
            split_batch(project, *bad)


def test_a_split_counts_only_what_people_are_to_label(tmp_path):
    project = with_picks(tmp_path, "reviews")
    ada, _ = with_team(project, "ada", "bo")
    reveal(project, waiting(project)[:3])
    assert split_batch(project, ["ada", "bo"]).summary.startswith("5 texts")
    save(ada, waiting(ada)[0], "positive")
    assert batch_progress(project).examples == 5


def test_a_shared_example_is_skipped_only_when_everyone_has_skipped_it(tmp_path):
    project = classes(tmp_path, 1, spares=1)
    ada, bo = with_team(project, "ada", "bo")
    split_batch(project, ["ada", "bo"], 1)
    skip(ada, "0")
    assert (waiting(ada), waiting(bo)) == ([], ["0"])
    unskip(ada, "0")
    assert waiting(ada) == ["0"]
    skip(ada, "0")
    skip(bo, "0")
    assert waiting(ada) == waiting(bo) == ["1"]


def test_an_annotators_skip_tops_the_picks_up_unless_that_would_ask_a_model(tmp_path, no_worker):
    for method, queued in (("random", 1), ("covericl", 0)):
        project = with_picks(tmp_path, "reviews", 0)
        with project.write() as db:
            batches.drop_unlabelled(db, DEMONSTRATIONS, "spare")
            batches.append(db, DEMONSTRATIONS, ["p001"], method)
        skip(as_role(project, "annotator"), "p001")
        assert len(jobs.active_jobs(project)) == queued


def test_nothing_of_gold_or_of_anothers_answer_reaches_an_annotator(tmp_path):
    project = with_picks(tmp_path, "commands", 4)
    ada, bo = with_team(project, "ada", "bo")
    reveal(project, ["p001"])
    split_batch(project, ["ada", "bo"], 1)
    theirs = save(bo, "p002", "secret(x)")
    set_flag(bo, "a", "p002", "surely secret")

    def sent():
        queue = read_queue(ada)
        near = queue.around(None)
        assert not any(entry.has_gold for entry in near) and not queue.table("secret")["total"]
        return json.dumps(to_json([near, queue.table(), queue.symbols(), queue.most_similar(near)]))

    assert waiting(ada) == ["p002", "p003", "p004"] and "secret" not in sent() and "fan(" not in sent()
    with pytest.raises(ConflictError):
        save(ada, "p002", "mine(x)", theirs)
    with pytest.raises(Forbidden):
        save(ada, "p002", "mine(x)", adjudicate=True)
    mine = save(ada, "p002", "mine(x)")
    set_flag(ada, "b", "p002", "odd")
    assert read_queue(project).find("p002").flag.comment == "surely secret\nodd"
    set_flag(ada, "c", "p002", None)
    assert read_queue(project).find("p002").flag.comment == "surely secret"
    assert "secret" not in sent() and "mine(x)" in sent()
    save(project, "p002", "secret(y)", mine, adjudicate=True)
    assert "secret" not in sent() and waiting(ada) == ["p003", "p004"]
    assert read_queue(ada).find("p002").saved.key == mine
    with pytest.raises(ConflictError):
        save(ada, "p002", "mine(y)")
    save(ada, "p002", "mine(y)", mine)
    assert stored(project)["p002"] == "secret(y)"


def test_a_stale_tab_does_not_undo_a_reviewers_correction(tmp_path):
    project = classes(tmp_path, 1)
    [ada] = with_team(project, "ada")
    mine = save(ada, "0")
    save(project, "0", "neg", mine)
    for stale in (None, mine):
        with pytest.raises(ConflictError):
            save(ada, "0", "pos", stale)


def test_a_reply_reaches_only_the_person_who_asked_and_passes_over_nothing(tmp_path):
    project = classes(tmp_path, 1)
    ada, bo = with_team(project, "ada", "bo")
    split_batch(project, ["ada", "bo"], 1)

    def seen_by(person):
        flag = read_queue(person).find("0").flag
        return flag and flag.comment, read_inbox(person).to_read

    set_flag(ada, "a", "0", "Sarcasm?"), set_flag(bo, "b", "0", "Odd")
    assert list(map(seen_by, (project, ada, bo))) == [("Sarcasm?\nOdd", 1), ("Sarcasm?", 0), ("Odd", 0)]
    with pytest.raises(Forbidden):
        set_flag(bo, "c", "0", None, thread="ada", seen="a")
    set_flag(project, "d", "0", "Yes.", thread="ada", seen="a")
    assert (seen_by(ada), seen_by(bo)) == (("Sarcasm?\nYes.", 1), ("Odd", 0))
    set_flag(bo, "e", "0", "Or not")
    for person, comment, thread, seen in (
        (project, "No.", "bo", "b"),
        (project, None, "bo", "b"),
        (ada, None, "ada", "a"),
    ):
        with pytest.raises(ConflictError):
            set_flag(person, "f", "0", comment, thread=thread, seen=seen)
    save(bo, "0")
    apply_edit(project, Edit(added={"labels": (Term("mixed"),)}))
    assert "mixed" in seen_by(project)[0] and seen_by(bo) == ("Odd\nOr not", 0)
    clear_automatic_flags(project)
    set_flag(project, "g", "0", None, thread="bo", seen="e")
    assert (seen_by(project), seen_by(bo)) == (("Sarcasm?\nYes.", 0), (None, 0))


def test_a_shared_test_text_is_kept_from_a_reviewer_who_has_yet_to_answer_it(tmp_path):
    project = classes(tmp_path, 1)
    import_rows(project, [Row("held out", "t")], "test")
    select_reference(project, 1)
    [ada] = with_team(project, "ada")
    rae = as_role(project, "reviewer", accounts.add_person(tmp_path, OWNER, "rae", "reviewer").name)
    split_batch(project, ["ada", "rae"], 1, batch=REFERENCE)
    save(ada, "t", batch=REFERENCE), set_flag(ada, "a", "t", "I said pos", REFERENCE)

    def shown():
        with project.read() as db:
            return gold_of_test_set(db), bool(read_queue(rae, REFERENCE).find("t").flag)

    assert shown() == ({}, False)
    save(rae, "t", batch=REFERENCE)
    assert shown() == ({"t": "pos"}, True)


def test_a_reviewer_can_read_a_flag_on_an_unlabelled_example_without_being_dealt_it(tmp_path):
    project = classes(tmp_path, 2)
    [ada] = with_team(project, "ada")
    rae = as_role(project, "reviewer", accounts.add_person(tmp_path, OWNER, "rae", "reviewer").name)
    split_batch(project, ["ada"])
    set_flag(ada, "a", "1", "Which?")
    queue = read_queue(rae)
    assert [entry.flag.comment for entry in queue.entries] == ["Which?"]
    assert (waiting(rae), read_inbox(rae).to_read) == ([], 1)


def test_results_show_a_shared_audit_text_only_once_everyone_has_answered(tmp_path):
    project, run = with_pool_run(tmp_path, 8)
    ada, bo = with_team(project, "ada", "bo")
    sample = draw_audit(project)
    batch, (first, second, *_) = sample.audit.sample, sample.ids
    save(ada, first, "cat", batch=batch)
    split_batch(project, ["ada", "bo"], 1, batch=batch)
    assert first not in waiting(bo, batch)
    save(ada, second, "cat", batch=batch)
    assert list(evaluate(project).by_id) == [first] and sample_of(project, run.id).partly_labelled == 1
    split_batch(project, ["ada", "bo"], 1, batch=batch)
    assert second in waiting(bo, batch) and first not in waiting(bo, batch)
    save(bo, second, "cat", batch=batch)
    assert set(evaluate(project).by_id) == {first, second}
    told = method_facts(as_role(project, "viewer"), summarise(project))["The agreement"]
    assert "between 2 people. Of 1 shared text, 1 (100%)" in told and "ada" not in told


def test_an_audits_ruling_is_in_doubt_if_it_is_changed_later(tmp_path):
    project, run = with_pool_run(tmp_path, 4)
    ada, bo = with_team(project, "ada", "bo")
    sample = draw_audit(project)
    batch, (first, second) = sample.audit.sample, sample.ids
    split_batch(project, ["ada", "bo"], 1, batch=batch)
    shown = {
        each: [save(ada, each, "cat", batch=batch), save(bo, each, "dog", batch=batch)] for each in sample.ids
    }
    rulings = [
        save(project, each, "cat", shown[each][0], batch=batch, adjudicate=True) for each in (first, second)
    ]
    assert sample_of(project, run.id).unreliable == {}
    save(project, first, "eel", rulings[0], batch=batch)
    assert list(sample_of(project, run.id).unreliable) == [first]


def test_a_disputed_pick_does_not_hide_the_audits_label_from_an_export(tmp_path):
    project, _ = with_pool_run(tmp_path, 4)
    sample = draw_audit(project)
    each = sample.ids[0]
    save(Project(project.path, "ada"), each, "cat"), save(Project(project.path, "bo"), each, "dog")
    save(project, each, "eel", batch=sample.audit.sample)
    for subject in ("pool", "labels"):
        [row] = [row for row in exported(project, subject) if row["id"] == each]
        assert (row["label"], row["checked_in"]) == ("eel", "audit")


def test_a_reviewer_with_a_seat_answers_blind_too(tmp_path):
    project = classes(tmp_path, 1)
    ada, bo = with_team(project, "ada", "bo")
    reviewer = as_role(project, "reviewer", accounts.add_person(tmp_path, OWNER, "rae", "reviewer").name)
    split_batch(reviewer, ["ada", "bo", "rae"], 1, 3)
    save(ada, "0"), save(bo, "0", "neg")
    assert (
        waiting(reviewer) == ["0"]
        and not read_queue(reviewer).entries[0].rivals
        and not disputes_in(reviewer)
    )
    save(reviewer, "0")
    assert len(disputes_in(reviewer)[0].answers) == 3


def test_an_audit_stays_blind_and_a_review_shows_each_their_own_predictions(tmp_path):
    project, _ = with_pool_run(tmp_path, 40)
    ada, bo = with_team(project, "ada", "bo")
    audit = draw_audit(project).audit
    split_batch(project, ["ada", "bo"], batch=audit.sample)
    assert [(e.suggestion, e.has_gold) for e in read_queue(ada, audit.sample).entries] == [(None, False)] * 10
    reveal_audit(project)
    set_threshold(project, 0.01)
    hers, his = waiting(ada, audit.review), waiting(bo, audit.review)
    assert hers and his and not {*hers} & {*his} and waiting(ada, audit.sample) == []
    assert read_queue(bo, audit.review).entries[0].suggestion


def test_a_person_is_told_what_waits_for_them_without_taking_it(tmp_path):
    project, _ = with_pool_run(tmp_path, 60)
    ada, bo = with_team(project, "ada", "bo")
    assert waiting_counts(ada) == {}
    batch = draw_audit(project, size=30).audit.sample
    assert waiting_counts(ada) == waiting_counts(bo) == {batch: 30}
    split_batch(project, ["ada"], batch=batch)
    save_label(ada, Save("a", waiting(ada, batch)[0], "cat"), batch)
    assert (waiting_counts(ada), waiting_counts(bo)) == ({batch: 29}, {})


def test_a_reviewer_takes_over_what_others_hold_and_finds_the_disputes_of_any_batch(tmp_path):
    project, _ = with_pool_run(tmp_path, 60)
    ada, _ = with_team(project, "ada", "rae")
    accounts.change_person(tmp_path, OWNER, "rae", "reviewer", None, None)
    rae, batch = Project(project.path, Person("rae", "reviewer")), draw_audit(project, size=1).audit.sample
    [text] = waiting(ada, batch)
    assert waiting(rae, batch) == []
    take_over(rae, batch)
    assert (waiting(rae, batch), waiting(ada, batch), dispute_counts(rae)) == ([text], [], {})
    save_label(rae, Save("r", text, "cat"), batch)
    save_label(ada, Save("a", text, "dog"), batch)
    assert dispute_counts(rae) == {batch: 1}
    assert (read_inbox(rae), read_inbox(ada)) == ((0, 1, 0, None), (0, 0, 0, None))


def test_settling_gives_a_label_and_leaves_agreement_and_progress_as_they_were(tmp_path):
    project = classes(tmp_path, 4)
    ada, bo = with_team(project, "ada", "bo")
    split_batch(project, ["ada", "bo"], 1)
    for each, hers, his in (("0", "pos", "pos"), ("1", "neg", "pos"), ("2", "neg", "pos")):
        save(ada, each, hers)
        last = save(bo, each, his)
    first, stale = disputes_in(project)
    save(bo, "2", "neg", last)
    with pytest.raises(ConflictError):
        adjudicate_with(project, stale, stale.answers[1])
    before = agreement_on(project)
    assert (before.overall.value, before.overall.shared) == (pytest.approx(4 / 9), 3)
    adjudicate_with(project, first, first.answers[0])
    save(project, "0", "neg", read_queue(project).find("0").saved.key, adjudicate=True)
    assert stored(project) == dict.fromkeys("012", "neg") and not disputes_in(project)
    apply_edit(project, Edit({"labels": {"pos": Term("good")}}))
    assert agreement_on(project) == before
    people = batch_progress(project).people
    assert [(each.labelled, each.waiting, each.seconds_each) for each in people] == [(3, 1, 3)] * 2
