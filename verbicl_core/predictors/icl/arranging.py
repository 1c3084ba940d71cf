"""From a retriever's ranking to the demonstrations of one prompt, in the order in which they are shown."""

from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest

from verbicl_core.predictors.icl.recipe import Feedback, Recipe
from verbicl_core.records import Demonstration
from verbicl_core.retrieval import Hit

# About 6,000 tokens, which leaves room in a context of 8,000.
MAX_SHOWN_CHARACTERS = 20_000


def arrange(ranking: Iterable[Hit], candidates: Sequence[Demonstration], recipe: Recipe) -> list[list[int]]:
    """One prompt for each vote. All show the best half of the examples, and each has its own other half."""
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
    """One ranking feeds both sub-pools, and a sub-pool that runs short is made up from the other."""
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
