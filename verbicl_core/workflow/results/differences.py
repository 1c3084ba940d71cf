"""What differs between two runs' predictors: by name, and word for word."""

from collections.abc import Iterator
from dataclasses import dataclass

from verbicl_core.predictors.cascade import CascadePredictor
from verbicl_core.predictors.icl.predictor import InContextPredictor
from verbicl_core.predictors.icl.prompt import one_line
from verbicl_core.records import Json, ModelSettings, to_json
from verbicl_core.workflow.wording import counted

WEIGHTS, LABELS, NOTES, SERVER = "the student's corrections", "labelled examples", "notes", "model: base url"
_TASK = "label names or guidelines"
# These fields of a recipe are reported under a name of their own, and any other as "recipe".
_RECIPE_NAMES = {
    "votes": "votes",
    "feedback": "prediction feedback",
    "retriever": "retriever",
    "shots": "examples in a prompt",
    "seed": "seed",
}
# These matter only through the notes that they let into a prompt.
_ABOUT_NOTES = ("notes", "verified_notes_only")


@dataclass(frozen=True)
class Difference:
    """Holds a setting in words, as it was `before` and `after`. Of labels and notes, only the lines that differ."""

    setting: str
    before: str
    after: str


def same_model(one: ModelSettings, other: ModelSettings) -> bool:
    """Ignores the price, but tells apart two models behind one name where both runs recorded theirs."""
    return one.same_model(other) and len({one.revision, other.revision} - {""}) < 2


def changed_settings(ours: InContextPredictor, theirs: InContextPredictor) -> list[str]:
    """Names the kinds of setting in which two predictors differ."""

    def settings(predictor: InContextPredictor) -> dict[str, object]:
        recipe, shown = to_json(predictor.recipe), predictor.demonstrations
        notes = [(each.example.id, hint.text) for each in shown for hint in each.hints]
        return {
            _TASK: predictor.spec,
            LABELS: [(each.example.id, each.label) for each in shown],
            NOTES: notes and (notes, predictor.recipe.notes),
            "recipe": {name: recipe[name] for name in recipe.keys() - {*_RECIPE_NAMES, *_ABOUT_NOTES}},
            **{title: recipe[name] for name, title in _RECIPE_NAMES.items()},
            "encoder": predictor.encoder,
            WEIGHTS: predictor.weights,
        }

    other = settings(theirs)
    changed = [name for name, value in settings(ours).items() if value != other[name]]
    if not (ours.models and theirs.models):  # Nothing about the prompts bears on a student alone.
        changed = [name for name in changed if name in (_TASK, LABELS)]
    elif not same_model(ours.model, theirs.model):
        changed.insert(0, "model")
    return [*_changed_students(ours, theirs), *changed]


def _changed_students(ours: InContextPredictor, theirs: InContextPredictor) -> list[str]:
    if not (isinstance(ours, CascadePredictor) and isinstance(theirs, CascadePredictor)):
        return [] if ours.kind == theirs.kind else ["who answers"]
    if ours.cascade.asked != theirs.cascade.asked:
        return ["who answers"]
    return [] if ours.student == theirs.student else ["the student"]


def differences(ours: InContextPredictor, theirs: InContextPredictor) -> list[Difference]:
    """Lists every setting that bears on the answers and differs, with theirs as `before`."""
    prompted = bool(ours.models and theirs.models)
    after, before = (dict(_in_words(each, prompted)) for each in (ours, theirs))
    if isinstance(ours, CascadePredictor) and isinstance(theirs, CascadePredictor):
        after.update(_student_in_words(ours))
        before.update(_student_in_words(theirs))
    if not (ours.note_count and theirs.note_count):
        after["where notes go"] = before["where notes go"] = ""
    if same_model(ours.model, theirs.model):
        after["model: revision"] = before["model: revision"] = ""
    found = []
    for setting in {**before, **after}:
        old, new = before.get(setting, ""), after.get(setting, "")
        if old != new and setting in (LABELS, NOTES):
            old, new = _lines_only_in(old, new), _lines_only_in(new, old)
            new = new if old or new else "The same, in another order."
        if old != new:
            found.append(Difference(setting, old, new))
    return found


def _lines_only_in(text: str, other: str) -> str:
    others = set(other.splitlines())
    return "\n".join(line for line in text.splitlines() if line not in others)


def _in_words(predictor: InContextPredictor, prompted: bool) -> Iterator[tuple[str, str]]:
    task, shown = predictor.task, predictor.demonstrations
    if prompted:
        yield "guidelines", predictor.spec.guidelines
    for vocabulary in task.vocabularies:
        terms = (
            ": ".join(filter(None, map(_value, to_json(term).values()))) for term in task.terms(vocabulary)
        )
        yield f"{vocabulary} and their definitions", "\n".join(map(one_line, terms))
    yield from _fields("task: ", to_json(predictor.spec), ("guidelines", *task.vocabularies))
    lines = (f"{each.example.id}: {each.example.text} → {task.render(each.label)}" for each in shown)
    yield LABELS, "\n".join(map(one_line, lines))
    if not isinstance(predictor, CascadePredictor):
        yield "who answers", "The language model"
    elif asked := predictor.cascade.asked:
        yield "who answers", f"The student, and the language model for {counted(asked, 'text')}"
    else:
        yield "who answers", "The student alone"
    if not prompted:
        return
    lines = (f"{hint.text} (with example {each.example.id})" for each in shown for hint in each.hints)
    yield NOTES, "\n".join(map(one_line, lines))
    yield "where notes go", predictor.recipe.notes
    yield from _fields("model: ", to_json(predictor.model.unpriced))
    for name, value in to_json(predictor.recipe).items():
        if name not in _ABOUT_NOTES:
            yield _RECIPE_NAMES.get(name, f"recipe: {name.replace('_', ' ')}"), _value(value)
    yield from _fields("encoder: ", to_json(predictor.encoder))
    yield WEIGHTS, _value(predictor.weights)


def _student_in_words(predictor: CascadePredictor) -> Iterator[tuple[str, str]]:
    yield from _fields("student: ", to_json(predictor.student.settings))
    yield "student: answers learnt from a language model", f"{predictor.student.taught:,}"


def _fields(prefix: str, record: dict[str, Json], without: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    return (
        (prefix + name.replace("_", " "), _value(each))
        for name, each in record.items()
        if name not in without
    )


def _value(value: Json) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {one_line(_value(each))}" for name, each in value.items())
    if isinstance(value, list):
        return "\n".join(one_line(_value(each)) for each in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
