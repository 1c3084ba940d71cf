"""The Batch API: each request is paid for once and within the cap, wherever the work is cut short."""

from dataclasses import replace

import pytest

from tests.support.asking import ask
from tests.support.dialects import OpenAI
from tests.support.scripted_batches import Batches
from tests.support.scripted_server import Completion, Fault, Raw, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.models import Batching, CapReached, MemoryReplies, Request, backend_for
from verbicl_core.models.hosted import batch_api, batch_backend
from verbicl_core.models.hosted.batch_api import BatchApi
from verbicl_core.models.prices import price
from verbicl_core.records import ModelSettings, Price, Usage
from verbicl_core.store import replies
from verbicl_core.workflow.project import Project
from verbicl_core.workflow.stored_replies import StoredReplies

PROMPTS = [f"text {number} é" for number in range(9)]
ANSWERS = [each.upper() for each in PROMPTS]
DROPPED = Raw(status=None)


class Work:
    """Each call can cost $10, or $5 in a batch."""

    def __init__(self, server, folder):
        self.server, self.batches = server, server.batches
        self.project = Project.create(folder / "p.verbicl", "classify")
        self.model = ModelSettings("m", server.url, price=Price(0, 1e6))

    def run(self, prompts=PROMPTS, cap=None, batch=Batching(1), **options):  # noqa: B008
        with self.project.capped(cap, "work", ends=False) as capped:
            requests = [Request(each, 10) for each in prompts]
            found = dict(ask(self.model, requests, capped.replies, batch=batch, **options))
        return [found[at] for at in range(len(prompts))]

    def texts(self, **options):
        return [reply.text for reply in self.run(**options)]

    def leave_waiting(self, **options):
        def interrupt(stage, done, total):
            if stage.startswith("Waiting") and done > 1:
                raise KeyboardInterrupt

        self.batches.held = True
        with pytest.raises(KeyboardInterrupt):
            self.run(progress=interrupt, **options)

    @property
    def asked(self):
        return sorted(call.prompt for call in [*self.server.calls, *self.batches.ran])

    @property
    def books(self):
        with self.project.read() as db:
            return sum((usage for _, usage in replies.spent(db)), Usage()).cost, *replies.cap_used(db, "work")

    @property
    def is_tidy(self):
        return not self.batches.input_files and not StoredReplies(self.project.path).open_batches()


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setattr(batch_backend, "FIRST_PAUSE", 0.001)
    with ScriptedServer(lambda p: Completion(p.upper(), completion_tokens=2), batches=Batches()) as server:
        yield Work(server, tmp_path)


def test_one_call_is_ordinary_and_the_rest_cost_half_and_serve_ordinary_runs_too(work):
    work.run(PROMPTS[-1:], batch=None)
    got = work.run([*PROMPTS, PROMPTS[4]], cap=100)
    assert [reply.text for reply in got] == [*ANSWERS, ANSWERS[4]]
    assert [reply.usage.cost for reply in got[:8]] == [2, 1, 1, 1, 1, 1, 1, 1]
    assert [reply.cached for reply in got] == [False] * 8 + [True] * 2
    assert work.texts(batch=None) == work.texts() == ANSWERS
    assert (work.asked, work.batches.sizes, work.books, work.is_tidy) == (PROMPTS, [7], (11, 9, 0), True)


def test_the_batch_goes_without_what_the_ordinary_call_had_to_drop(work):
    work.server.dialect = OpenAI()
    work.server.dialect.efforts = ("low",)
    assert work.texts() == ANSWERS
    assert {tuple(sorted(call.body)) for call in work.batches.ran} == {
        tuple(sorted(work.server.calls[-1].body))
    }


@pytest.mark.parametrize("done", [False, True])
@pytest.mark.parametrize("step", ["upload", "create", "get", "results", "delete"])
def test_a_crash_at_any_step_buys_nothing_twice_and_leaves_nothing_behind(work, step, done, monkeypatch):
    real = getattr(BatchApi, step)

    def crash(*arguments):
        if done:
            real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(BatchApi, step, crash)
        work.run(cap=100)
    assert work.books == (2, 2, 40)
    assert work.texts(cap=100) == ANSWERS
    spent, counted, held = work.books
    assert (work.asked, len(work.batches.sizes), work.is_tidy, counted, held) == (PROMPTS, 1, True, spent, 0)


@pytest.mark.parametrize("done", [False, True])
@pytest.mark.parametrize("step", ["POST files", "POST batches", "GET batches ID", "GET files ID content"])
def test_a_call_whose_answer_is_lost_is_made_good(work, step, done):
    faults = [DROPPED, Fault(503)]
    work.batches.hook = lambda *now: faults.pop() if now == (step, done) and faults else None
    assert work.texts() == ANSWERS
    assert (work.asked, len(work.batches.sizes), work.is_tidy) == (PROMPTS, 1, True)


def test_an_unconfirmed_batch_is_found_behind_many_newer_ones(work):
    def hook(step, done):
        if (step, done) == ("POST batches", True):
            newer = {"status": "completed", "created_at": 9e9}
            work.batches.batches |= {f"other_{n}": newer | {"id": f"other_{n}"} for n in range(250)}
            return DROPPED
        return None

    work.batches.hook = hook
    assert (work.texts(), work.batches.sizes) == (ANSWERS, [8])


def test_what_an_expired_batch_left_goes_again_until_one_answers_nothing(work):
    work.batches.endings = [("expired", 3), ("expired", 0)]
    got = work.run(cap=100)
    assert [reply.finish for reply in got] == ["stop"] * 4 + ["failed"] * 5 and "expired" in got[-1].remark
    assert (work.batches.sizes, work.books) == ([8, 5], (5, 5, 0))
    assert (work.texts(), work.asked, work.is_tidy) == (ANSWERS, PROMPTS, True)


def test_a_batch_that_was_cancelled_elsewhere_is_collected_and_not_sent_again(work):
    work.batches.endings = [("cancelled", 3)]
    assert (work.texts(), work.batches.sizes) == (ANSWERS[:4] + [""] * 5, [8])


def test_cancelling_keeps_what_was_answered_and_frees_the_cap(work):
    work.leave_waiting(cap=100)
    got = work.run(batch=Batching(1, cancels=True))
    assert [reply.text for reply in got] == ANSWERS[:5] + [""] * 4 and "cancelled" in got[-1].remark
    assert (work.books, work.is_tidy) == ((6, 6, 0), True)


def test_a_failed_batch_says_why_and_costs_nothing(work):
    work.batches.endings = [("failed", 0)]
    with pytest.raises(UserError, match=r"The batch failed\. The model is not supported"):
        work.run(cap=100)
    assert (work.books, work.is_tidy) == ((2, 2, 0), True)


def test_each_request_fails_alone_and_one_that_is_cut_off_gets_more_room(work):
    def answer(prompt):
        if prompt == "long" and work.batches.ran[-1].limit == 10:
            return Completion("LO", "length")
        return {"bad": Fault(400), "rude": Fault(400, code="content_filter")}.get(prompt, prompt.upper())

    work.server.answer = answer
    got = work.run(["first", "bad", "rude", "long", "\ud800", "last"])
    assert [reply.finish for reply in got] == ["stop", "failed", "refused", "stop", "failed", "stop"]
    assert (got[3].text, work.batches.sizes) == ("LONG", [4, 1])


@pytest.mark.parametrize(("limit", "most"), [("MOST_REQUESTS", 3), ("MOST_BYTES", 900)])
def test_it_splits_at_the_limits_of_a_file(work, monkeypatch, limit, most):
    monkeypatch.setattr(batch_api, limit, most)
    assert (work.texts(), work.batches.sizes) == (ANSWERS, [3, 3, 2])


def test_a_full_queue_gets_smaller_batches_one_after_another(work):
    work.batches.queue = 3
    assert (work.texts(), work.asked, work.batches.sizes) == (ANSWERS, PROMPTS, [8, 4, 2, 2, 2, 2])
    work.batches.queue = 0
    with pytest.raises(UserError, match="queue of batches is full"):
        work.run(list("abcde"))
    assert work.is_tidy


def test_the_cap_covers_the_worst_case_of_all_that_waits(work):
    assert (work.texts(cap=24), work.batches.sizes, work.books) == (ANSWERS, [4, 3, 1], (10, 10, 0))
    with pytest.raises(CapReached, match=r"\$14\.00 is spent, and the rest could cost \$17\.00"):
        work.run([str(number) for number in range(20)], cap=24)
    assert (work.books, work.is_tidy) == ((14, 14, 0), True)


def test_small_batches_follow_one_another_while_the_cap_will_pay_for_the_rest(work):
    prompts = [f"text {number}" for number in range(40)]
    assert work.texts(prompts=prompts, cap=46) == [each.upper() for each in prompts]
    assert (work.batches.sizes[:3], work.books) == ([8, 7, 5], (41, 41, 0))


def test_an_ordinary_run_never_buys_what_a_batch_holds_and_collects_one_that_has_ended(work):
    work.leave_waiting()
    with pytest.raises(UserError, match="already in a batch of run 1"):
        work.run(batch=None)
    work.batches.held = False
    assert (work.texts(batch=None), work.asked, work.is_tidy) == (ANSWERS, PROMPTS, True)


def test_another_run_waits_for_the_batch_that_holds_its_texts(work):
    work.leave_waiting(prompts=PROMPTS[:5])
    work.batches.held = False
    assert (work.texts(batch=Batching(2)), work.asked, work.batches.sizes) == (ANSWERS, PROMPTS, [4, 3])


def test_results_that_are_gone_count_as_possibly_billed(work):
    work.batches.hook = lambda step, done: Fault(404) if step.endswith("content") else None
    assert (work.texts(cap=100), work.books) == (ANSWERS[:1] + [""] * 8, (2, 2, 40))


def test_a_batch_that_the_server_does_not_know_is_kept_until_it_is_given_up(work):
    work.leave_waiting()
    work.batches.batches.clear()
    with pytest.raises(UserError, match="does not know the batch of run 1"):
        work.run()
    work.run(batch=Batching(1, cancels=True))
    assert not StoredReplies(work.project.path).open_batches()


def test_a_server_with_no_batch_api_is_named_and_nothing_is_held(work):
    work.server.batches = None
    with pytest.raises(UserError, match="has no Batch API"):
        work.run(cap=100)
    assert (work.books, work.is_tidy) == ((2, 2, 0), True)
    with pytest.raises(UserError, match="needs a project"):
        list(ask(work.model, [], MemoryReplies(), batch=Batching(1)))
    for model in (ModelSettings(), replace(work.model, base_url="https://api.anthropic.com/v1")):
        with pytest.raises(UserError, match="does not have OpenAI's Batch API"):
            backend_for(model, batch=True)


def test_listed_prices_are_halved_but_for_cached_input_that_has_no_batch_price():
    luna, mini = ModelSettings("gpt-6-luna"), ModelSettings("gpt-4o-mini")
    assert price(luna, 2000, 10, 1024, batch=True) == pytest.approx(price(luna, 2000, 10, 1024) / 2)
    assert price(mini, 2000, 10, 1024, batch=True) == pytest.approx(price(mini, 2000, 10) / 2)
