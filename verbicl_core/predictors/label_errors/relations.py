"""The check for relations: the check for spans on the entities, and held-out scores for the links between them."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from verbicl_core.predictors.label_errors.base import STAGE, Suspect, placed_pieces
from verbicl_core.predictors.label_errors.spans import check_spans
from verbicl_core.predictors.student import StudentSettings, TrainingData, pretrained
from verbicl_core.predictors.student.relations.links import LinkFit
from verbicl_core.predictors.student.relations.pairs import PairEncoder
from verbicl_core.predictors.student.spans.student import encoders
from verbicl_core.predictors.student.spans.words import moments_of, read
from verbicl_core.records import Demonstration, Progress
from verbicl_core.tasks import Task
from verbicl_core.tasks.relations import Relations
from verbicl_core.tasks.relations.triples import Triple, entities_of, label_of, triples_of
from verbicl_core.tasks.spans import in_whole_text

_SAMPLED_TEXTS = 300
# A change must make the label this much likelier, as a logit, for an error to be as likely as not.
_EVEN = 3.0
# The student overlooks true links more often than it invents them, so a link that it lacks says this much less.
_SPURIOUS = 2.0

# This is how much a change gains, the link that it removes, and the one that it adds.
_Change = tuple[float, Triple | None, Triple | None]


def check_relations(
    task: Task, labels: Sequence[Demonstration], judged: int, settings: StudentSettings, progress: Progress
) -> list[Suspect]:
    """Returns the likelier of each label's two suspicions: of its entities, and of its links."""
    task, by_id = cast(Relations, task), {each.example.id: each.label for each in labels[:judged]}
    marked = [replace(each, label=each.label["entities"]) for each in labels]
    found = []
    for each in check_spans(task.entities, marked, judged, settings, progress):
        label, entities = by_id[each.id], task.entities.items(each.suggested)
        found.append(Suspect(each.id, label, label_of(entities, task.moved_to(entities, label)), each.score))
    found += _check_links(task, labels, judged, settings, pretrained.step(progress, STAGE, 1, 1))
    return list({each.id: each for each in sorted(found, key=lambda each: each.score)}.values())


def _check_links(
    task: Relations,
    labels: Sequence[Demonstration],
    judged: int,
    settings: StudentSettings,
    progress: Progress,
) -> Iterator[Suspect]:
    from scipy.special import expit

    placed = list(placed_pieces(task, labels))
    parts = [part for *_, part in placed]
    encoder = encoders(TrainingData(labels), settings)[-1]
    sample = random.Random(settings.seed).sample(parts, min(len(parts), _SAMPLED_TEXTS))
    moments = moments_of(read(encoder, [each.example for each in sample], progress))
    types = tuple(sorted({name for each in labels for name in task.names(each.label)["labels"]}))
    fit = LinkFit(
        task, PairEncoder(encoder, moments, types), ((each, 1.0) for each in parts), settings.seed, progress
    )
    for number, logits in fit.held_out():
        at, window, _ = placed[number]
        changes = _changes([each for each in triples_of(parts[number].label) if each in logits], logits)
        gain, *links = max(changes, key=lambda change: change[0], default=(0.0, None, None))
        if at < judged and gain > 0:
            removed, added = (link and _shifted(link, window) for link in links)
            label = labels[at].label
            triples = [*(each for each in triples_of(label) if each != removed), *filter(None, [added])]
            suggested = label_of(entities_of(label), triples)
            yield Suspect(labels[at].example.id, label, suggested, float(expit(gain - _EVEN)))


def _shifted(link: Triple, window: tuple[int, int]) -> Triple:
    (_, head), (_, tail) = in_whole_text(window, [link.head, link.tail])
    return Triple(head, link.type, tail)


def _changes(own: Sequence[Triple], logits: Mapping[Triple, float]) -> Iterator[_Change]:
    """Yields each link that could be added or removed, and each that could take another type, direction or end."""
    yield from ((-logits[link] - _SPURIOUS, link, None) for link in own)
    for other, logit in logits.items():
        if other in own or logit < -_SPURIOUS:
            continue
        yield logit, None, other
        for link in own:
            shares_an_end = link.head == other.head or link.tail == other.tail
            if {link.head, link.tail} == {other.head, other.tail} or (
                link.type == other.type and shares_an_end
            ):
                yield logit - logits[link], link, other
