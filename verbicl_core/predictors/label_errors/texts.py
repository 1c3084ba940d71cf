"""Held-out scores for whether each class suits each whole text, in closed form."""

from collections.abc import Sequence

import numpy as np

from verbicl_core.coverage.encoder import ENGLISH, MULTILINGUAL
from verbicl_core.coverage.tokens import Floats, unit
from verbicl_core.predictors.label_errors.base import STAGE
from verbicl_core.predictors.student import StudentSettings, TrainingData, pretrained
from verbicl_core.records import Demonstration, Progress
from verbicl_core.tasks import Task

# A second encoder helps to tell more classes than this apart.
_FEW_CLASSES = 8
_NGRAM_WEIGHT, _DAMPING = 0.5, 1.0


def encoders(task: Task, data: TrainingData, settings: StudentSettings) -> list[str]:
    if settings.encoder or data.multilingual:
        return [settings.encoder or MULTILINGUAL]
    return [pretrained.E5_SMALL, ENGLISH] if len(task.allowed()) > _FEW_CLASSES else [pretrained.E5_SMALL]


class HeldOutScores:
    """Gives `count` scores to each of the labels' texts for each of the `names`, with that text left out."""

    def __init__(
        self,
        task: Task,
        names: Sequence[str],
        labels: Sequence[Demonstration],
        settings: StudentSettings,
        progress: Progress,
    ) -> None:
        # Each class's name and definition are one more example of it, which speaks for a rare class.
        definitions = {term.name: term.definition for term in task.spec.labels}
        texts = [f"{name.replace('_', ' ')}: {definitions.get(name, '')}".strip(": ") for name in names]
        texts += [pretrained.whole_text(each.example, task.window) for each in labels]
        models = encoders(task, TrainingData(labels), settings)
        embedded = (pretrained.embed(each, texts, progress) for each in models)
        self._spaces = [unit(each - each.mean(axis=0)) for each in embedded]
        progress(STAGE, 0, 1)
        self._others_say, self.count = _held_out_ridge(self._spaces, texts), 1 + len(models)

    def scores(self, classes: Floats) -> Floats:
        """Takes how far each text has each class, and returns scores of the shape [text, class, score]."""
        members = np.concatenate([np.eye(classes.shape[1], dtype=np.float32), classes])
        by_ridge = self._others_say @ (members - members.mean(axis=0))
        scores = [by_ridge, *(_closeness(each, members) for each in self._spaces)]
        return np.stack(scores, axis=-1)[classes.shape[1] :]


def _held_out_ridge(spaces: Sequence[Floats], texts: Sequence[str]) -> Floats:
    """Returns the matrix that takes any targets to each text's kernel ridge scores with that text left out."""
    from scipy.linalg import inv

    kernel = _NGRAM_WEIGHT * _shared_ngrams(texts)
    for vectors in spaces:
        kernel += np.exp(vectors @ vectors.T - 1) / len(spaces)
    kernel[np.diag_indices_from(kernel)] += _DAMPING
    inverse = np.asarray(inv(kernel, overwrite_a=True, check_finite=False, assume_a="pos"))
    inverse /= -inverse.diagonal()[:, None]
    np.fill_diagonal(inverse, 0)
    return inverse


def _shared_ngrams(texts: Sequence[str]) -> Floats:
    """Compares texts by their words and their runs of letters, which keep the keywords that a mean vector blurs."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    likeness = np.zeros((len(texts), len(texts)), np.float32)
    for analyzer, lengths in (("word", (1, 2)), ("char_wb", (4, 4))):
        hashing = HashingVectorizer(
            analyzer=analyzer, ngram_range=lengths, alternate_sign=False, norm=None, dtype=np.float32
        )
        counts = hashing.transform(each.encode(errors="replace") for each in texts)
        weighted = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
        likeness += (weighted @ weighted.T).toarray() / 2
    return likeness


def _closeness(vectors: Floats, members: Floats) -> Floats:
    """Returns each text's cosine to the centre of each class, with that text left out.

    A ridge gives about 0 to every class but the best few, where this tells a near class from a far one.
    """
    sums = members.T @ vectors
    products = vectors @ sums.T
    squares = (sums * sums).sum(axis=1) - 2 * members * products + members * members
    return np.asarray((products - members) / np.sqrt(squares.clip(0) + 0.1))
