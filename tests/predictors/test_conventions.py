"""Grouping mistakes by convention, stating each with its count, and what a writer is shown and may say."""

import json
import re

import pytest

from verbicl_core.models import Reply, RunContext
from verbicl_core.predictors.icl.notes.conventions import group_mistakes
from verbicl_core.predictors.icl.notes.evidence import LabelIndex
from verbicl_core.predictors.icl.notes.mistakes import Case, mistakes_in
from verbicl_core.predictors.icl.notes.per_convention import convention_prompt, read_note, write_conventions
from verbicl_core.predictors.icl.notes.statements import statement, without_count
from verbicl_core.predictors.icl.prompt import beginning
from verbicl_core.predictors.icl.recipe import Recipe
from verbicl_core.records import (
    Answer,
    Demonstration,
    Example,
    Hint,
    ModelSettings,
    Prediction,
    TaskSpec,
    Term,
)
from verbicl_core.tasks import task_for

SPANS = task_for(TaskSpec("entities", (Term("Disease"), Term("Gene"))))


def grouped(task, rows):
    """Each row is a text, its label and the model's, which is None for an unreadable reply."""
    labelled, cases = [], []
    for at, (text, label, given) in enumerate(rows):
        example, label = Example(str(at), text), task.validate(text, label)
        answer = None if given is None else Answer(task.validate(text, given))
        prediction = Prediction(example.id, "ok" if answer else "invalid", answer)
        labelled.append(Demonstration(example, label))
        if mistakes := mistakes_in(task, example, label, prediction):
            cases.append(Case(example, prediction, label, mistakes))
    index = LabelIndex(task, labelled)
    groups = group_mistakes(index, cases)
    assert sum(len(group.members) for group in groups) == sum(len(case.mistakes) for case in cases)
    return index, groups


def marked(text):
    """Reads "[asthma]" as a Disease and "{APC}" as a Gene."""
    spans = [(m.start() - 2 * at, m) for at, m in enumerate(re.finditer(r"\[.*?]|{.*?}", text))]
    return [
        {"start": a, "end": a + len(m[0]) - 2, "type": "Disease" if m[0][0] == "[" else "Gene"}
        for a, m in spans
    ]


def spans(*pairs):
    rows = [(re.sub(r"[][{}]", "", label), marked(label), given and marked(given)) for label, given in pairs]
    return grouped(SPANS, rows)


def statements(index, groups):
    return {statement(index, group): len(group.members) for group in groups}


SEVERE = [
    ("Severe [asthma] came", "[Severe asthma] came"),
    ("She has severe [gout]", "She has [severe gout]"),
    ("No severe [pain] now", "No severe [pain] now"),
    ("It is [severe dengue]", "It is [severe dengue]"),
]


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        (SEVERE, 'Leave "severe" out at the start of Disease, as in "gout" or "pain": 3 of 4 labels.'),
        (
            [
                ("重度の[喘息]です", "[重度の喘息]です"),
                ("軽度の[痛風]です", "[軽度の痛風]です"),
                ("彼の[肺炎]", "彼の[肺炎]"),
            ],
            'Leave "の" out at the start of Disease, as in "喘息" or "痛風": 3 of 3 labels.',
        ),
        (
            [
                ("a [glioma] grew", "a glioma grew"),
                ("one [lymphoma]", "one lymphoma"),
                ("[sarcoma]", "[sarcoma]"),
            ],
            'A word that ends in "oma" is Disease, as in "glioma" or "sarcoma": 3 of 3 labels.',
        ),
        (
            [("{Wnt} binds", "[Wnt] binds"), ("lost {sonic hedgehog}", "lost [sonic hedgehog]")],
            'Tell Disease from Gene. Mark "Wnt" or "sonic hedgehog" as Gene: '
            "the model got this wrong in 2 of 2 labels.",
        ),
        (
            [("[gout] hurts", None), ("[flu] spreads", None)],
            "Answer in the format of the examples, and add nothing else: the model got this wrong in 2 of 2 labels.",
        ),
    ],
)
def test_mistakes_with_one_cause_share_a_statement_with_its_count(pairs, expected):
    assert statements(*spans(*pairs)) == {expected: 2}
    assert "labels" not in without_count(expected)


def test_a_cue_that_the_labels_do_not_bear_out_is_not_a_convention():
    index, [group] = spans(*SEVERE, ("A [severe flu]", "A [severe flu]"))
    assert statement(index, group).startswith("Disease takes no extra words")


def test_a_phrase_maps_to_a_symbol_whatever_else_is_wrong_in_the_form():
    rows = [
        ("rain today", "[IN:WEATHER [SL:DATE today ] ]", "[IN:WEATHER [SL:PLACE today ] ]"),
        ("news today", "[IN:NEWS [SL:DATE today ] ]", "[IN:WEATHER ]"),
        ("rain in Oslo", "[IN:WEATHER [SL:PLACE Oslo ] ]", "[IN:WEATHER [SL:PLACE Oslo ] ]"),
    ]
    task = task_for(TaskSpec("parse"))
    index, [group] = grouped(task, rows)
    assert statement(index, group) == '"today" is SL:DATE: 2 of 2 labels.'
    assert group.members[0].in_words(task) == 'Gave SL:PLACE "today" where the label has SL:DATE "today".'


def test_classes_group_by_a_telling_word_and_otherwise_by_their_pair():
    task = task_for(TaskSpec("classify", (Term("billing"), Term("other"), Term("praise"))))
    rows = [(f"refund {word}", "billing", "other") for word in ("me", "it", "now", "please")]
    rows += [("lovely", "praise", "other"), ("why", "other", "praise")]
    rows += [(str(number), "other", "other") for number in range(10)]
    assert statements(*grouped(task, rows)) == {
        'A text with "refund" calls for billing: 4 of 4 labels.': 4,
        "Tell other from praise: the model got this wrong in 2 of 16 labels.": 2,
    }


def test_the_writer_sees_the_mistakes_and_the_labels_on_both_sides():
    index, [group] = spans(*SEVERE)
    _, mistakes, support, against = re.split(r"### (?:Cases|Labels)", convention_prompt(index, group))
    assert 'Marked "severe gout" as Disease' in mistakes
    assert 'No severe pain now\n  Label: Disease "pain"' in support and "dengue" not in support
    assert 'Label: Disease "severe dengue"' in against


def drafts(index, group, note):
    return {(d.origin, d.text) for d in read_note(index, group, Reply(json.dumps({"note": note}), "stop"))}


@pytest.mark.parametrize(
    "note",
    [
        'Mark "asthma" as Disease.',
        "The model should always label gout as a Disease entity, not severe gout.",
        "Be more careful next time around.",
        "Severe asthma came",
        "Severe asthma is not a good thing to have.",
        7,
    ],
)
def test_a_wording_that_teaches_nothing_gives_way_to_the_statement(note):
    index, [group] = spans(*SEVERE)
    assert drafts(index, group, note) == {("rule", statement(index, group))}


def test_a_one_off_gets_a_note_only_if_the_writer_finds_a_rule():
    index, [group] = spans(("[gout] hurts", "gout hurts"), ("[flu] spreads", "[flu] spreads"))
    assert drafts(index, group, 'Mark "gout" as Disease.') == set()
    general = "Short everyday names like gout count too."
    assert drafts(index, group, general) == {("model", general)}


@pytest.mark.parametrize(("once", "count"), [(True, 1), (False, 2)])
def test_a_prompt_shows_a_shared_wording_once_with_its_first_example(once, count):
    shown = [Demonstration(Example(text, text), [], (Hint(1, "Shared.", once=once),)) for text in "ab"]
    prompt = beginning(SPANS, Recipe(), shown, ())
    assert (
        "Input: a\nNotes:\n- Shared.\n" in prompt
        and prompt.count("Shared.") == prompt.count("Notes:") == count
    )


def test_the_built_in_model_is_not_asked_to_word_a_convention():
    index, [group] = spans(*SEVERE)
    [(_, written, usage)] = write_conventions(index, [group], ModelSettings(), RunContext())
    assert ({each.text for each in written}, usage.calls) == ({statement(index, group)}, 0)


def test_a_kind_may_name_conventions_of_its_own():
    task = task_for(TaskSpec("relations", (Term("Firm"),), relations=(Term("owns"),)))

    def label(head, tail):
        entities = [{"start": start, "end": start + 1, "type": "Firm"} for start in (0, 7)]
        return {"entities": entities, "relations": [{"head": head, "tail": tail, "type": "owns"}]}

    index, [group] = grouped(task, [(text, label(0, 1), label(1, 0)) for text in ("A owns B", "C owns D")])
    assert statement(index, group).startswith("Check which way owns runs. ") and len(group.members) == 2
