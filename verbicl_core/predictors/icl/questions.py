"""From examples to the calls that will be made about them, and from those calls' replies back to each example."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count, islice

from verbicl_core.coverage import Encoder
from verbicl_core.models import Answers, Reply, Request
from verbicl_core.predictors.icl.arranging import arrange
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.predictors.icl.windows import excerpt, windows
from verbicl_core.records import Call, Demonstration, Example
from verbicl_core.retrieval import build_retriever
from verbicl_core.tasks import Task

_QUERIES_AT_ONCE = 128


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
    encoder: Encoder,
    leave_one_out: bool,
) -> Iterator[Question]:
    """`pieces` are what a prompt can show, each with the fingerprint of the text that it came from."""
    shown = [piece for piece, _ in pieces] if recipe.shots else []
    retriever = build_retriever(recipe.retriever, [each.example.text for each in shown], encoder, recipe.seed)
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
    ask: Callable[[Iterable[Request]], Answers],
) -> Generator[tuple[int, Question, list[Reply]], None, None]:
    """Asks every call in one stream, and yields a question as soon as it has all of its replies."""
    asked: dict[int, tuple[int, int]] = {}
    indices = count()
    waiting: dict[int, tuple[Question, dict[int, Reply]]] = {}

    def requests() -> Iterator[Request]:
        for position, question in enumerate(questions):
            waiting[position] = question, {}
            for part, call in enumerate(question.calls):
                asked[next(indices)] = position, part
                yield request(question, call)

    with closing(ask(requests())) as stream:
        for index, reply in stream:
            position, part = asked.pop(index)
            question, got = waiting[position]
            got[part] = reply
            if len(got) == len(question.calls):
                del waiting[position]
                yield position, question, [got[part] for part in sorted(got)]
