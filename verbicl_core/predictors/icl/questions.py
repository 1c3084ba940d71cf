"""Questions: the demonstrations that each example is asked with, and the replies that come back for it."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, count, islice, zip_longest

from verbicl_core.models import Reply, ReplyStream, Request
from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.predictors.windows import excerpt, windows
from verbicl_core.records import Call, Demonstration, Example
from verbicl_core.retrieval import Hit, Retriever
from verbicl_core.tasks import Task

_QUERIES_AT_ONCE = 128
# Questions that may share a beginning are sorted this many at a time, so that each beginning is read once for many.
_SORTED_AT_ONCE = 2_048
# About 6,000 tokens, which leaves room in a context of 8,000.
MAX_SHOWN_CHARACTERS = 20_000


@dataclass(frozen=True)
class Question:
    """An example with the calls that will be made about it. `notes` go with the query, to check them.

    A labelled example is `left_out` of all that its calls learn from.
    """

    example: Example
    calls: tuple[Call, ...]
    notes: tuple[str, ...] = ()
    left_out: bool = False


def questions_about(
    examples: Iterable[Example],
    task: Task,
    recipe: Recipe,
    pieces: Sequence[tuple[Demonstration, str]],
    retriever: Retriever,
    leave_one_out: bool,
) -> Iterator[Question]:
    """Retrieves for each example. `pieces` are what a prompt can show, each with its whole text's fingerprint."""
    shown = [piece for piece, _ in pieces]
    copies = defaultdict(list)
    for index, (_, fingerprint) in enumerate(pieces if leave_one_out else ()):
        copies[fingerprint].append(index)
    remaining = iter(examples)
    while chunk := list(islice(remaining, _QUERIES_AT_ONCE)):
        spans = [windows(example.text, task.window) for example in chunk]
        asked = [(example, span) for example, own in zip(chunk, spans, strict=True) for span in own]
        queries = [excerpt(example, span).text for example, span in asked]
        barred = [copies.get(example.fingerprint, []) for example, _ in asked]
        prompts = (arrange(each, shown, recipe) for each in retriever.rank(queries, barred))
        for example, own in zip(chunk, spans, strict=True):
            calls = [
                Call(span, tuple(shown[i].example.id for i in each)) for span in own for each in next(prompts)
            ]
            yield Question(example, tuple(calls), left_out=leave_one_out)


def collect_replies(
    questions: Iterable[Question],
    request: Callable[[Question, Call], Request],
    generate: Callable[[Iterable[Request]], ReplyStream],
    shared: Callable[[Call], object] | None = None,
) -> Generator[tuple[int, Question, list[Reply]], None, None]:
    """Asks every call in one stream, and yields a question as soon as it has all of its replies.

    Calls that have the same `shared` demonstrations are asked one after another.
    """
    asked: dict[int, tuple[int, int]] = {}
    indices = count()
    waiting: dict[int, tuple[Question, dict[int, Reply]]] = {}

    def requests() -> Iterator[Request]:
        remaining = enumerate(questions)
        while chunk := list(islice(remaining, _SORTED_AT_ONCE if shared else 1)):
            alike = defaultdict(list)
            for position, question in chunk:
                waiting[position] = question, {}
                for part, call in enumerate(question.calls):
                    alike[shared(call) if shared else None].append((position, part, question, call))
            for position, part, question, call in chain.from_iterable(alike.values()):
                asked[next(indices)] = position, part
                yield request(question, call)

    with closing(generate(requests())) as stream:
        for index, reply in stream:
            position, part = asked.pop(index)
            question, got = waiting[position]
            got[part] = reply
            if len(got) == len(question.calls):
                del waiting[position]
                yield position, question, [got[part] for part in sorted(got)]


def arrange(ranking: Iterable[Hit], candidates: Sequence[Demonstration], recipe: Recipe) -> list[list[int]]:
    """Orders the demonstrations of one prompt for each vote. All share the best half, and differ in the rest."""
    if recipe.votes == 1:
        return [_one_prompt(ranking, candidates, recipe)]
    hits, shared = list(ranking), recipe.shots // 2
    best, rest = hits[:shared], hits[shared:]
    starts = (vote * (recipe.shots - shared) % max(1, len(rest)) for vote in range(recipe.votes))
    prompts = (_one_prompt([*best, *rest[at:], *rest[:at]], candidates, recipe) for at in starts)
    return [list(each) for each in dict.fromkeys(map(tuple, prompts))]


def _one_prompt(ranking: Iterable[Hit], candidates: Sequence[Demonstration], recipe: Recipe) -> list[int]:
    if recipe.feedback:
        return _by_correctness(ranking, candidates, recipe.shots, recipe.feedback)
    # The best match goes last, next to the query.
    return _by_relevance(_that_fit(list(islice(ranking, recipe.shots)), candidates))[::-1]


def _by_relevance(hits: Iterable[Hit]) -> list[int]:
    return [hit.index for hit in sorted(hits, key=lambda hit: -hit.relevance)]


def _that_fit(hits: list[Hit], candidates: Sequence[Demonstration]) -> list[Hit]:
    while (
        len(hits) > 1 and sum(len(candidates[hit.index].example.text) for hit in hits) > MAX_SHOWN_CHARACTERS
    ):
        hits = hits[:-1]
    return hits


def _by_correctness(
    ranking: Iterable[Hit], candidates: Sequence[Demonstration], shots: int, feedback: Feedback
) -> list[int]:
    """Fills both sub-pools from one ranking, and makes up one that runs short from the other."""
    was_wrong = [each.prior != each.label for each in candidates]
    wanted = {True: int(shots * feedback.wrong_share)}
    wanted[False] = shots - wanted[True]
    taken: list[Hit] = []
    passed_over: list[Hit] = []
    for hit in ranking:
        if len(taken) == shots:
            break
        (taken if wanted[was_wrong[hit.index]] > 0 else passed_over).append(hit)
        wanted[was_wrong[hit.index]] -= 1
    ordered = _by_relevance(_that_fit((taken + passed_over)[:shots], candidates))
    if feedback.ascending:
        ordered.reverse()
    wrong, right = ([index for index in ordered if was_wrong[index] == side] for side in (True, False))
    if feedback.order == "alternating":
        return [index for pair in zip_longest(wrong, right) for index in pair if index is not None]
    return wrong + right if feedback.order == "wrong-first" else right + wrong
