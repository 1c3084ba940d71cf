"""CoNLL and CoNLL-U, which have a token on each line and a blank line after each sentence.

CoNLL has the tag in its last column. CoNLL-U has ten columns, with a field such as NER=B-PER in the last.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from verbicl_core.errors import LabelError
from verbicl_core.formats import spans
from verbicl_core.formats.base import ANY_SHAPE, Fields, Format, ReadState, Remarks
from verbicl_core.formats.column_hints import normalise
from verbicl_core.formats.source import Source
from verbicl_core.records import Row
from verbicl_core.tasks import Task

_TOKEN_HEADINGS = ("token", "tokens", "word", "words")
_LABEL_STUDIO_LINE = re.compile(r"(\S+ -X- _) (.+)")
_SPACED_TYPE = re.compile(r"(\S.*) ([BIESLU]-.+)")
_WORD_LINE = re.compile(
    r"(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|(?P<empty>\.\d+))?\t(?P<form>[^\t]+)(?:\t[^\t]*){7}\t(?P<misc>[^\t]*)"
)
_MISC_TAG = re.compile(r"(?:^|\|)(?:NER?|name|ent|entity|ner_tag)=(O|[BIESLU]-[^|]+)(?=\||$)", re.IGNORECASE)
_COMMENT = re.compile(r"# *(sent_id|text) *= *(.*)")


def _blocks(source: Source) -> Iterator[list[tuple[int, str]]]:
    """Yields each run of numbered lines between blank ones."""
    runs = itertools.groupby(source.lines(), key=lambda each: bool(each[1].strip()))
    return (list(run) for is_filled, run in runs if is_filled)


def _cells(line: str) -> list[str]:
    """Splits a line into cells. Between tabs a token may hold spaces. Without tabs, only the tag's type may."""
    line = line.rstrip()
    if "\t" in line:
        cells = [cell.strip(" ") for cell in line.split("\t")]
        # Universal NER numbers its tokens, and has columns of its own after the tag.
        is_third = cells[0].isdecimal() and not _is_tagged(cells) and _is_tagged(cells[1:3])
        return cells[:3] if is_third else cells
    cells = line.split()
    spaced = _LABEL_STUDIO_LINE.fullmatch(line) or (not _is_tagged(cells) and _SPACED_TYPE.fullmatch(line))
    return [*spaced[1].split(), spaced[2]] if spaced else cells


def _is_tagged(cells: list[str]) -> bool:
    return len(cells) > 1 and bool(spans.TAG.fullmatch(cells[-1]))


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not _is_tagged(_cells(line)) and not line.startswith("#\t")


def recognise(source: Source, state: ReadState) -> bool:
    lines = [_cells(line) for line in source.first_lines if not _is_comment(line)]
    tagged = [cells[-1] for cells in lines if _is_tagged(cells)]
    # Classes may be single letters too, but not O or B-something.
    is_tags = len(tagged) > 0.7 * len(lines) and any(tag in "Oo" or len(tag) > 2 for tag in tagged)
    return is_tags or (source.is_text and source.suffix in (".conll", ".iob", ".bio"))


def read(source: Source, state: ReadState) -> None:
    names = spans.names_by_spelling(state.task)
    for block in _blocks(source):
        lines = [(n, line) for n, line in block if not line.startswith("-DOCSTART-")]
        sentence = list(itertools.dropwhile(lambda each: _is_comment(each[1]), lines))
        state.remarks.tally("Comment lines, skipped", len(lines) - len(sentence))
        rows = [(number, _cells(line)) for number, line in sentence]
        first = rows[0][1] if rows and not state.records else None
        if first and normalise(first[0]) in _TOKEN_HEADINGS and not _is_tagged(first):
            state.remarks.say("The first line was read as a header.")
            del rows[0]
        if rows:
            with state.catching(next((n for n, cells in rows if not _is_tagged(cells)), rows[0][0])):
                fields = _sentence([cells for _, cells in rows], state)
                for span in fields["label"]:
                    span["type"] = names.get(span["type"], span["type"])
                state.add(rows[0][0], fields)


def _sentence(rows: list[list[str]], state: ReadState) -> Fields:
    if any(len(cells) < 2 for cells in rows):
        raise LabelError("The line does not have both a token and a tag. Put a tab between them.")
    is_numbered = all(len(cells) > 2 and cells[0] == str(number) for number, cells in enumerate(rows, 1))
    # A lone "1" may as well be a word.
    column = int(is_numbered and (len(rows) > 1 or rows[0][1] not in ("CD", "NUM", "-X-")))
    if any(len(cells) > 2 + column for cells in rows):
        state.remarks.say("The columns between the token and the last one were skipped.")
    names = state.options.label_names or {}
    return spans.from_tags(
        [cells[column] for cells in rows], [names.get(cells[-1], cells[-1]) for cells in rows]
    )


def write(rows: Sequence[Row], task: Task, remarks: Remarks) -> bytes:
    labelled = [row for row in rows if row.label is not None]
    remarks.tally("Rows with no label, left out", len(rows) - len(labelled))
    if any(row.id is not None or row.context or row.extra for row in labelled):
        remarks.say("CoNLL has no room for ids, other columns or who labelled a row. JSONL keeps them.")
    tokenised, lines = spans.are_tokenised(labelled), []
    for row in labelled:
        tokens, row_tags = spans.to_tags(row, tokenised, remarks)
        remarks.tally(
            "Texts whose spacing was changed by writing them as tokens", " ".join(tokens) != row.text
        )
        lines += [
            f"{token}\t{spans.without_spaces(tag, remarks)}\n"
            for token, tag in zip(tokens, row_tags, strict=True)
        ]
        lines.append("\n")
    return "".join(lines).encode()


def _is_conllu(source: Source, state: ReadState) -> bool:
    lines = [_WORD_LINE.fullmatch(line.rstrip()) for line in source.first_lines if not line.startswith("#")]
    words = [line["misc"] for line in lines if line and " " not in line["form"]]
    # With a bare tag in the last column it is CoNLL, and with neither "_" nor a field there, a table.
    fits = sum(misc == "_" or "=" in misc for misc in words) > 0.9 * len(lines)
    return fits or (source.is_text and source.suffix == ".conllu" and not recognise(source, state))


def _read_conllu(source: Source, state: ReadState) -> None:
    is_tagged = state.task.shape == "spans" and any(
        _MISC_TAG.search(line.rstrip().rpartition("\t")[2])
        for _, line in source.lines()
        if not line.startswith("#")
    )
    if state.task.shape == "spans" and not is_tagged:
        state.remarks.say("No word has a tag such as NER=B-PER, so the sentences were read with no label.")
    for lines in _blocks(source):
        about = {match[1]: match[2] for _, line in lines if (match := _COMMENT.fullmatch(line.rstrip()))}
        words = {
            number: _WORD_LINE.fullmatch(line.rstrip()) for number, line in lines if not line.startswith("#")
        }
        if words:
            with state.catching(next((number for number, word in words.items() if not word), min(words))):
                if not all(words.values()):
                    raise LabelError("The line does not have CoNLL-U's ten columns. Put a tab between them.")
                fields = _conllu_sentence(filter(None, words.values()), about, is_tagged)
                state.add(min(words), about | fields)


def _conllu_sentence(words: Iterable[re.Match[str]], about: dict[str, str], is_tagged: bool) -> Fields:
    """Builds a record. A contraction has a line of its own, such as "4-5 du", before the lines of its words."""
    tokens, token_tags, spaced = [], [], []
    remaining = (word for word in words if not word["empty"])
    for word in remaining:
        parts = list(itertools.islice(remaining, max(0, int(word["last"] or -1) - int(word["first"]) + 1)))
        spaced.append(word["form"] + ("" if "SpaceAfter=No" in word["misc"] else " "))
        found = [(match := _MISC_TAG.search(each["misc"])) and match[1] for each in (word, *parts)]
        if "".join(part["form"] for part in parts) == word["form"] and any(found[1:]):
            tokens += [part["form"] for part in parts]
            token_tags += [tag or "O" for tag in found[1:]]
        else:
            tokens.append(word["form"])
            token_tags.append(next((tag for tag in found if tag and tag != "O"), "O"))
    text = "".join(spaced).rstrip()
    if "".join(about.get("text", "").split()) == "".join(text.split()):
        text = about["text"]
    return spans.from_tags(tokens, token_tags if is_tagged else None, text)


CONLL = Format("CoNLL", ".conll", ("spans",), recognise, read, ("spans",), write)
CONLLU = Format("CoNLL-U", ".conllu", ANY_SHAPE, _is_conllu, _read_conllu)
