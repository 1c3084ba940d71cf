import json

import pytest

from tests.support.readings import mentions, pairs
from verbicl_core.errors import UserError
from verbicl_core.formats import guess_kind

OBJECTS = [{"text": " one ", "label": 0}, {"text": "two\u2028lines", "label": 1.0}, {"text": "three"}]


@pytest.mark.parametrize(
    "content",
    [
        "\n\n".join(json.dumps(each, ensure_ascii=False) for each in OBJECTS),
        "\n".join(json.dumps(each, indent=2) for each in OBJECTS),
        json.dumps(OBJECTS),
        json.dumps(OBJECTS, indent=2),
        json.dumps({"version": 1, "data": OBJECTS}),
    ],
    ids=["lines", "pretty", "array", "pretty array", "wrapped"],
)
@pytest.mark.parametrize("name", ["a.json", "a.txt"])
def test_json_in_any_layout(load, name, content):
    assert pairs(load(name, content)) == [(" one ", "0"), ("two\u2028lines", "1"), ("three", None)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut', "not valid JSON"),
        ('{"text": "a", "text": "b"}', "same key twice"),
        (r'{"text": "half \ud83d"}', "lone surrogate"),
        (r'{"text": "a", "note": "\u0000"}', "NUL"),
        ('{"text": ["a"]}', "not a string"),
        ('{"text": "a", "label": ["x", "y"]}', "2 labels"),
        ("7", "not a JSON object"),
    ],
)
def test_a_bad_json_line_is_named(load, line, cause):
    reading = load("a.jsonl", f'{{"text": "a"}}\n\n{line}\n{{"text": "b"}}\n')
    [problem] = reading.problems
    assert problem.line == 3 and cause in problem.cause and len(reading.rows) == 2


def test_a_broken_array_is_refused_at_its_line(load):
    with pytest.raises(UserError, match="Line 3"):
        load("a.json", '[\n{"text": "a"},\n{"text": b}\n]')


def test_plain_lines_are_kept_exactly(load):
    lines = ["Well, fine ", "1 more, please", '"Yes", she said', "a\x0cb, thanks @sam"]
    assert pairs(load("a.txt", "\r\n\r\n".join(lines))) == [(line, None) for line in lines]


@pytest.mark.parametrize("layout", ["{label} {text}", "__label__{label} {text}", "{text}@{label}"])
def test_a_class_beside_each_line(load, layout):
    rows = [("mail me@home", "1"), ("dull , flat", "0"), ("2 good", "1"), ("no", "0")]
    assert pairs(load("a", "\n".join(layout.format(text=text, label=label) for text, label in rows))) == rows


def test_three_lines_with_a_target(load):
    reading = load(
        "a.raw", "$T$ is $T$\nthe tea\n1\nno $T$\ncake\nI like $T$\njam\n-1\n", label_names={"1": "good"}
    )
    assert [(row.text, row.context["aspect"], row.label) for row in reading.rows] == [
        ("the tea is the tea", "the tea", "good"),
        ("I like jam", "jam", "-1"),
    ]
    assert [problem.line for problem in reading.problems] == [4]


def test_labels_in_a_parallel_file(load, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("1\n0\n")
    assert pairs(load("a.txt", "a\tb\nc\td\n\n", labels_file=str(labels))) == [("a\tb", "1"), ("c\td", "0")]
    with pytest.raises(UserError, match="3 lines of text and 2 lines of labels"):
        load("a.txt", "a\nb\nc", labels_file=str(labels))


@pytest.mark.parametrize(
    "tags",
    [
        "B-X-Y I-X-Y B-X-Y O B-Z",
        "I-X-Y I-X-Y B-X-Y O I-Z",
        "B-X-Y E-X-Y S-X-Y O S-Z",
        "B-X-Y L-X-Y U-X-Y O U-Z",
    ],
)
@pytest.mark.parametrize("line", ["{}\t{}", "{} NN _ {}"])
def test_every_conll_scheme_and_layout(load, tags, line):
    lines = [line.format(*each) for each in zip(["#", "b", "c", "d", "e"], tags.split(), strict=True)]
    reading = load("a.txt", "-DOCSTART- -X- O\n\n# id = 1\n" + "\n".join(lines), "entities")
    assert mentions(reading) == [[("# b", "X-Y"), ("c", "X-Y"), ("e", "Z")]]


def test_a_bad_conll_line_is_named(load):
    reading = load("a.conll", "New York\tB\n\nin\tO\nOslo\tLOC\n\nfine\tO\n", "entities")
    assert [(problem.line, '"LOC" is not a tag' in problem.cause) for problem in reading.problems] == [
        (4, True)
    ]
    assert [row.text for row in reading.rows] == ["New York", "fine"]


def test_a_format_for_another_task_is_refused(load):
    with pytest.raises(UserError, match="holds labels for entities, and this task is classify"):
        load("a.txt", "in\tO\nOslo\tB-LOC\n")
    assert pairs(load("a.txt", "in\tO\nOslo\tB-LOC\n", label_column="")) == [("in Oslo", None)]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("in\tO\nOslo\tB-LOC\n", "entities"),
        ('{"text": "a", "label": []}\n{"text": "a", "label": [[0, 1, "X"]]}', "entities"),
        ('{"text": "a", "label": [{"type": "x", "arguments": []}]}', "events"),
        ("rivers in ohio\triver(ohio)\nbig cities\tbig(city)\n", "parse"),
        ("text,label\nfine,good\n", "classify"),
        ("just some lines\nof plain text\n", None),
        ("", None),
    ],
)
def test_the_kind_is_guessed_from_the_labels(tmp_path, content, kind):
    (tmp_path / "file").write_text(content)
    assert guess_kind(tmp_path / "file") == kind


@pytest.mark.parametrize("type_", ["PARTY NAME", "Schedule B", "Date of birth"])
def test_a_conll_type_may_hold_spaces(load, type_):
    content = f"-DOCSTART- -X- O\nAcme -X- _ B-{type_}\nLtd -X- _ I-{type_}\npays -X- _ O\n"
    assert mentions(load("a.conll", content, "entities")) == [[("Acme Ltd", type_)]]
    assert mentions(load("a.txt", "Acme B-PARTY NAME\npays O\n", "entities")) == [[("Acme", "PARTY NAME")]]


def conllu(*words):
    return "".join("\t".join([number, form, *"_" * 7, misc]) + "\n" for number, form, misc in words)


@pytest.mark.parametrize("key", ["NER", "NE", "name"])
def test_conllu_gives_sentences_with_spans(load, key):
    first = conllu(
        ("1", "Port", f"{key}=B-LOC"),
        ("2-3", "du", "_"),
        ("2", "de", f"{key}=I-LOC"),
        ("3", "le", f"{key}=I-LOC"),
        ("4", "Havre", f"SpaceAfter=No|{key}=I-LOC"),
        ("4.1", "est", "_"),
        ("5", ".", f"{key}=O"),
    )
    second = conllu(("1-2", "Ann's", "_"), ("1", "Ann", f"{key}=S-PER"), ("2", "'s", "_"), ("3", "cat", "_"))
    content = f"# sent_id = s1\n{first}\n# sent_id = s2\n# text = Ann's  cat\n{second}"
    reading = load("a.txt", content, "entities")
    assert mentions(reading) == [[("Port du Havre", "LOC")], [("Ann", "PER")]]
    assert [(row.id, row.text) for row in reading.rows] == [("s1", "Port du Havre."), ("s2", "Ann's  cat")]


@pytest.mark.parametrize("kind", ["entities", "classify"])
def test_conllu_without_tags_is_unlabelled(load, kind):
    assert pairs(load("a.conllu", conllu(("1", "Hi", "SpaceAfter=No"), ("2", "!", "_")), kind)) == [
        ("Hi!", None)
    ]


def test_a_tag_may_have_other_columns_after_it(load):
    content = (
        "# sent_id = 1\n# text = Al Bo left\n1\tAl\tB-PER\t-\tann\n2\tBo\tI-PER\t-\tann\n3\tleft\tO\t-\t-\n"
    )
    assert mentions(load("a.iob2", content, "entities")) == [[("Al Bo", "PER")]]
