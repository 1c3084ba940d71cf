"""The threads that label the texts of all requests, so that the event loop never waits for a model."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from threading import Condition, Lock, Thread

from verbicl_core.coverage.encoder import keeping_no_texts
from verbicl_core.errors import UserError
from verbicl_core.models import Cap, Metered, Reply, RunContext, backend_for
from verbicl_core.predictors.base import Predictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.records import Example, ModelSettings, Progress, Usage, silent
from verbicl_core.server.messages import Limits, Refusal
from verbicl_core.workflow.results.attribution import Attributed, attributed

# A batch is kept small, since a request that comes just after it begins must wait for its end.
_TEXTS_IN_A_BATCH, _CHARACTERS_IN_A_BATCH = 32, 4_000
# As much may wait as this many of the largest requests hold.
_REQUESTS_WAITING = 8
_REPLIES_KEPT = 2_000
_WORDS_WARMED = 64
_STOP_SECONDS = 5


@dataclass(frozen=True)
class _Job:
    example: Example
    answer: Future[Attributed]


class _RecentReplies:
    """Keeps the newest replies, so that a request which is sent again is not paid for again, and adds up all."""

    def __init__(self) -> None:
        self.usage = Usage()
        self._replies: dict[str, Reply] = {}
        self._lock = Lock()

    def get(self, key: str) -> Reply | None:
        return self._replies.get(key)

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None:
        with self._lock:
            self.usage += reply.usage
            self._replies[key] = reply
            if len(self._replies) > _REPLIES_KEPT:
                del self._replies[next(iter(self._replies))]


@dataclass(frozen=True)
class _OneReply:
    """Has the same reply to every prompt, so that warming up buys nothing."""

    text: str

    def get(self, key: str) -> Reply:
        return Reply(self.text, "stop")

    def put(self, key: str, model: ModelSettings, reply: Reply) -> None:
        pass


class Batcher:
    """Takes texts from the waiting requests in turn, so that a small request never waits for the whole of a large one.

    A student or a local model gets them in batches, from one thread. A hosted model gets one text from each of
    `concurrency` threads, so a slow reply holds up no other.
    """

    def __init__(self, predictor: Predictor, limits: Limits, cap: float | None, concurrency: int) -> None:
        self.predictor, self.limits, self.cap = predictor, limits, cap
        self._replies = _RecentReplies()
        self._progress: Progress = silent
        self._is_hosted = any(backend_for(model).capabilities.parallel for model in predictor.models)
        self._context = RunContext(
            Metered(self._replies, None if cap is None else Cap(cap)),
            1 if self._is_hosted else concurrency,
            self._report,
            self._check_running,
        )
        threads = concurrency if self._is_hosted else 1
        self._threads = [Thread(target=self._work, daemon=True) for _ in range(threads)]
        self._requests: deque[deque[_Job]] = deque()
        self._texts = self._characters = 0
        self._is_stopped = False
        self._changed = Condition()

    @property
    def usage(self) -> Usage:
        return self._replies.usage

    def start(self, progress: Progress = silent) -> None:
        """Loads all that a first request would wait for, and starts the threads. It calls no hosted model."""
        self._progress = progress
        try:
            self._warm_up()
        finally:
            self._progress = silent
        for thread in self._threads:
            thread.start()

    def submit(self, examples: Sequence[Example]) -> list[Future[Attributed]]:
        """Returns a future for each text, which may be cancelled. Raises Refusal if too much is waiting."""
        jobs = deque(_Job(each, Future()) for each in examples)
        answers, characters = [job.answer for job in jobs], sum(map(size_of, examples))
        with self._changed:
            self._check_running()
            if (
                self._texts + len(jobs) > _REQUESTS_WAITING * self.limits.texts
                or self._characters + characters > _REQUESTS_WAITING * self.limits.megabytes * 2**20
            ):
                raise Refusal("busy", "Too many texts are waiting. Try again soon.", {"retry-after": "1"})
            if jobs:
                self._requests.appendleft(jobs)
                self._texts, self._characters = self._texts + len(jobs), self._characters + characters
                self._changed.notify(len(jobs))
        return answers

    def stop(self) -> None:
        """Refuses every text that is not finished, and hangs up on the calls in flight."""
        with self._changed:
            self._is_stopped = True
            while batch := self._take():
                for job in batch:
                    job.answer.set_exception(Refusal("stopping"))
            self._changed.notify_all()

    def close(self) -> None:
        self.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in filter(Thread.is_alive, self._threads):
            thread.join(max(0, deadline - time.monotonic()))

    def _warm_up(self) -> None:
        predictor, context = self.predictor, self._context
        shown = predictor.demonstrations[:_WORDS_WARMED]
        first = shown[0].example if shown else Example("", "A first text")
        if self._is_hosted:
            reply = predictor.task.render(shown[0].label) if shown else ""
            context = replace(context, replies=Metered(_OneReply(reply)))

        def label(example: Example) -> None:
            list(predictor.predict([example], context))
            # A cascade's student may have kept the text from the model.
            if predictor.models and isinstance(predictor, InContextPredictor):
                list(predictor.answer(predictor.questions([example], context.progress), context))

        # The labeller's own examples may go into the cache on disk, which makes the next start quick.
        label(first)
        # An encoder compiles its kernels anew for each length of text. A local model is too slow to try on them all.
        words = " ".join([first.text, *(each.example.text for each in shown)]).split()
        with keeping_no_texts():
            for length in range(min(len(words), 1 if predictor.models else _WORDS_WARMED)):
                label(replace(first, text=" ".join(words[: length + 1])))

    def _work(self) -> None:
        with keeping_no_texts():
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._requests or self._is_stopped)
                    if self._is_stopped:
                        return
                    batch = self._take()
                self._answer(batch)

    def _take(self) -> list[_Job]:
        """Returns the next batch, without the texts that nobody waits for any more. The caller holds the lock."""
        batch: list[_Job] = []
        most, room = 1 if self._is_hosted else _TEXTS_IN_A_BATCH, _CHARACTERS_IN_A_BATCH
        while self._requests and len(batch) < most:
            if (size := size_of(self._requests[0][0].example)) > room and batch:
                break
            jobs = self._requests.popleft()
            job = jobs.popleft()
            if jobs:
                self._requests.append(jobs)
            self._texts, self._characters = self._texts - 1, self._characters - size
            if job.answer.set_running_or_notify_cancel():
                batch.append(job)
                room -= size
        return batch

    def _answer(self, batch: list[_Job]) -> None:
        try:
            with closing(self.predictor.predict([job.example for job in batch], self._context)) as stream:
                for at, prediction in stream:
                    batch[at].answer.set_result(attributed(self.predictor, batch[at].example, prediction))
        except Exception as error:
            for job in [job for job in batch if not job.answer.done()]:
                if len(batch) > 1 and not isinstance(error, UserError | Refusal):
                    self._answer([job])  # One request's text must not fail the others in its batch.
                else:
                    job.answer.set_exception(error)

    def _report(self, stage: str, done: int, total: int) -> None:
        self._progress(stage, done, total)

    def _check_running(self) -> None:
        if self._is_stopped:
            raise Refusal("stopping")


def size_of(example: Example) -> int:
    return len(example.text) + sum(len(name) + len(value) for name, value in example.context.items())
