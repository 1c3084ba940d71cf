"""Continuous batching: a pass takes the next tokens of all the requests that fit, and a beginning is read once."""

import time
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from itertools import islice
from threading import Lock
from typing import Any, Generic, TypeVar

import numpy as np
import torch

from verbicl_core.models.local.attention import Pool, Slots, Tree
from verbicl_core.models.local.passes import (
    Branch,
    Extension,
    Outcome,
    PackedRunner,
    Part,
    PlainRunner,
    Runner,
)
from verbicl_core.models.local.timing import Work

T = TypeVar("T")
# A request's own logic. It yields the tokens that it needs read, is sent their outcomes, and returns its answer.
Decoding = Generator[list[Extension], list[Outcome], T]

_CPU_POOL_BYTES = 2 << 30
_FEWEST_PASS_TOKENS = 32


@dataclass(frozen=True, slots=True)
class Limits:
    """The most requests under way, tokens in a pass, and tokens in memory. The oldest request may pass the last."""

    requests: int
    pass_tokens: int
    held_tokens: int

    def halved(self) -> "Limits":
        return Limits(
            max(1, self.requests // 2), max(_FEWEST_PASS_TOKENS, self.pass_tokens // 2), self.held_tokens // 2
        )


@dataclass(frozen=True, slots=True)
class Prompt:
    """Token ids, and the lengths of the beginnings that other prompts are likely to share."""

    tokens: list[int]
    shared: tuple[int, ...] = ()


@dataclass(eq=False, slots=True)
class Job(Generic[T]):
    """A request in the engine. `decode` is given the prompt's last tokens, and may be started more than once.

    A job that is `done` has its `result`, or None if it does not fit in memory. Set `done` to cancel it.
    `seconds` and `work` are its share of the passes that it was in.
    """

    prompt: Prompt
    decode: Callable[[Extension], Decoding[T]]
    done: bool = False
    result: T | None = None
    seconds: float = 0.0
    work: Work = field(default_factory=Work)


@dataclass(eq=False, slots=True)
class _State:
    """A started job: what it waits to have read, the slots that it holds, and how many of them others share."""

    decoding: Decoding[Any] = field(init=False)
    extensions: list[Extension] = field(default_factory=list)
    held: list[Slots] = field(default_factory=list)
    shared: int = 0


class Engine:
    """Runs one network for any number of callers and threads. Each `step` advances the jobs of them all."""

    def __init__(self, runner: Runner, limits: Limits) -> None:
        self._runner, self._first_limits, self.limits = runner, limits, limits
        self._submitted: deque[Job[Any]] = deque()
        self._jobs: list[Job[Any]] = []
        self._states: dict[Job[Any], _State] = {}
        # The beginnings that have been read, the longest unused first, and those that a job is reading now.
        self._beginnings: dict[tuple[int, ...], Branch] = {}
        self._reading: set[tuple[int, ...]] = set()
        self._holders = np.zeros(0, np.int32)  # how many jobs and beginnings hold each slot
        self._lock = Lock()

    @property
    def batches(self) -> bool:
        return self._runner.token_bytes is not None

    def submit(self, prompt: Prompt, decode: Callable[[Extension], Decoding[T]]) -> Job[T]:
        self._submitted.append(job := Job(prompt, decode))
        return job

    def step(self, check_cancelled: Callable[[], None] = lambda: None) -> None:
        """Runs one pass. `check_cancelled` is called throughout, and raises to stop it."""
        with self._lock:
            while self._submitted:
                self._jobs.append(self._submitted.popleft())
            try:
                self._drop_finished()
                self._pass(check_cancelled)
                self._drop_finished()
                return
            except BaseException as error:
                self.clear()  # The pass may have left the pool half written.
                # Apple's GPU raises a plain RuntimeError.
                if not (isinstance(error, RuntimeError) and "out of memory" in str(error)):
                    raise
            torch.cuda.empty_cache()  # The error held the pass's tensors until now.
            if (self.limits.requests, self.limits.pass_tokens) == (1, _FEWEST_PASS_TOKENS):
                # This job does not fit even alone, which says nothing about the others.
                self._jobs[0].done, self.limits = True, self._first_limits
            else:
                self.limits = self.limits.halved()

    def _pass(self, check_cancelled: Callable[[], None]) -> None:
        start = time.monotonic()
        if not (jobs := self._choose()):
            return
        states = [self._states[job] for job in jobs]
        sizes = [_size(state) for state in states]
        new = np.split(self._allocate(sum(sizes)), np.cumsum(sizes[:-1], dtype=int))
        parts = [_part(state, slots) for state, slots in zip(states, new, strict=True)]
        outcomes = iter(self._runner.run(parts, check_cancelled))
        answers = [list(islice(outcomes, len(state.extensions))) for state in states]
        for job, state, slots, own in zip(jobs, states, new, answers, strict=True):
            state.held.append(slots)
            _resume(job, state, own)
        seconds, tokens = time.monotonic() - start, sum(sizes)
        for job, part, size in zip(jobs, parts, sizes, strict=True):
            job.seconds += seconds * size / tokens
            job.work += _work_of(part, size / tokens)

    def _choose(self) -> list[Job[Any]]:
        """Takes jobs in order while they fit, so that those that are under way finish before more begin."""
        chosen: list[Job[Any]] = []
        tokens = 0
        for job in self._jobs[: self.limits.requests]:
            if job not in self._states:
                state = self._states[job] = _State()
                state.decoding = self._decoding(job, state)
            state = self._states[job]
            if not state.extensions:
                _resume(job, state, None)
            if not state.extensions:
                continue
            tokens += _size(state)
            # Prompts leave room for the replies that are being written.
            reads_prompt = len(state.extensions[0].parent.slots) < len(job.prompt.tokens)
            spare = self.limits.held_tokens // 4 if reads_prompt else 0
            if not (tokens <= self.limits.pass_tokens and self._make_room(tokens + spare)) and chosen:
                break
            chosen.append(job)
        return chosen

    def _decoding(self, job: Job[T], state: _State) -> Decoding[T]:
        tokens, branch = job.prompt.tokens, Branch()
        for end in sorted({length for length in job.prompt.shared if 0 < length < len(tokens)}):
            key = tuple(tokens[:end])
            while key in self._reading:
                yield []
            if key not in self._beginnings:
                self._reading.add(key)
                try:
                    [outcome] = yield [(yield from self._all_but_last_chunk(branch, tokens[:end]))]
                finally:
                    self._reading.discard(key)
                self._beginnings[key] = outcome.branch
                self._holders[outcome.branch.slots] += 1
            branch = self._beginnings[key] = self._beginnings.pop(key)
            self._holders[branch.slots] += 1
            state.held.append(branch.slots)
            state.shared = end
        last = yield from self._all_but_last_chunk(branch, tokens)
        return (yield from job.decode(last))

    def _all_but_last_chunk(self, branch: Branch, tokens: list[int]) -> Decoding[Extension]:
        """Reads on from `branch`. Rounding depends on the cuts, so they depend on the prompt alone."""
        size = self.limits.pass_tokens // 2
        while len(rest := tokens[len(branch.slots) :]) > size:
            [outcome] = yield [Extension(branch, rest[:size])]
            branch = outcome.branch
        return Extension(branch, rest)

    def _make_room(self, tokens: int) -> bool:
        """Forgets beginnings that no job is using until `tokens` more would fit, and says whether they do."""
        while np.count_nonzero(self._holders) + tokens > self.limits.held_tokens:
            unused = (key for key, each in self._beginnings.items() if self._holders[each.slots[-1]] == 1)
            if (key := next(unused, None)) is None:
                return False
            self._holders[self._beginnings.pop(key).slots] -= 1
        return True

    def _allocate(self, tokens: int) -> Slots:
        """Takes the lowest free slots, so that the pool grows only when it is full."""
        if (lacking := tokens - np.count_nonzero(self._holders == 0)) > 0:
            self._holders = np.pad(self._holders, (0, int(lacking)))
        slots = np.flatnonzero(self._holders == 0)[:tokens]
        self._holders[slots] = 1
        return slots

    def _drop_finished(self) -> None:
        for job in self._jobs[:]:
            if job.done:
                self._jobs.remove(job)
                if state := self._states.pop(job, None):
                    state.decoding.close()
                    for slots in state.held:
                        self._holders[slots] -= 1

    def clear(self) -> None:
        """Forgets all that has been read, and frees its memory. Jobs that are under way begin again."""
        for state in self._states.values():
            state.decoding.close()
        self._states, self._beginnings, self._holders = {}, {}, np.zeros(0, np.int32)
        self._runner.clear()


def _resume(job: Job[Any], state: _State, outcomes: list[Outcome] | None) -> None:
    try:
        state.extensions = next(state.decoding) if outcomes is None else state.decoding.send(outcomes)
    except StopIteration as stop:
        job.result, job.done, state.extensions = stop.value, True, []


def _size(state: _State) -> int:
    return sum(len(each.tokens) for each in state.extensions)


def _part(state: _State, slots: Slots) -> Part:
    new = [len(each.tokens) for each in state.extensions]
    owned = np.split(slots, np.cumsum(new[:-1], dtype=int))
    paths = [
        np.concatenate([each.parent.slots, own]) for each, own in zip(state.extensions, owned, strict=True)
    ]
    return Part(state.extensions, Tree(paths, new, state.shared))


def _work_of(part: Part, passes: float) -> Work:
    tokens, keys = sum(part.tree.new), max(map(len, part.tree.paths))
    outputs = sum(each.outputs for each in part.extensions)
    return Work(passes, tokens, tokens * keys, 2 * keys - part.tree.shared, outputs)


def engine_for(network: Any, dtype: torch.dtype, padded: bool | None = None) -> Engine:
    """Returns an engine with limits that suit the network's device. Keys and values are kept as `dtype`."""
    device = network.device
    try:
        runner = PackedRunner(
            network, Pool(network, dtype, device.type != "cpu" if padded is None else padded)
        )
    except NotImplementedError:
        return Engine(PlainRunner(network), Limits(1, 512, 8192))
    assert runner.token_bytes
    if device.type == "cuda":
        # The rest is for a pass's activations, and for a second model.
        return Engine(
            runner, Limits(256, 8192, torch.cuda.mem_get_info(device)[0] // 3 // runner.token_bytes)
        )
    return Engine(runner, Limits(32, 512, _CPU_POOL_BYTES // runner.token_bytes))
