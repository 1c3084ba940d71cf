"""CoNLL: a token a line, its tag in the last column, and a blank line after each sentence."""

import itertools
import re
from collections.abc import Sequence

from verbicl_core.errors import LabelError
from verbicl_core.formats import tags, type_names
from verbicl_core.formats.base import Draft, Fields, Format, Remarks
from verbicl_core.formats.column_names import plain
from verbicl_core.formats.source import Source
from verbicl_core.records import Row, TaskSpec

_TOKEN_HEADINGS = ("token", "tokens", "word", "words")
_LABEL_STUDIO_LINE = re.compile(r"(\S+ -X- _) (.+)")
_SPACED_TYPE = re.compile(r"(\S.*) ([BIESLU]-.+)")


def _cells(line: str) -> list[str]:
    """Between tabs a token may hold spaces. Without them, only the last cell's type may."""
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
    return len(cells) > 1 and bool(tags.TAG.fullmatch(cells[-1]))


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not _is_tagged(_cells(line)) and not line.startswith("#\t")


def recognise(source: Source, draft: Draft) -> bool:
    lines = [_cells(line) for line in source.first_lines if not _is_comment(line)]
    tagged = [cells[-1] for cells in lines if _is_tagged(cells)]
    # Classes may be single letters too, but not O or B-something.
    is_tags = len(tagged) > 0.7 * len(lines) and any(tag in "Oo" or len(tag) > 2 for tag in tagged)
    return is_tags or (source.is_text and source.suffix in (".conll", ".iob", ".bio"))


def read(source: Source, draft: Draft) -> None:
    names = type_names.respaced(draft.spec)
    for is_blank, group in itertools.groupby(source.lines(), key=lambda each: not each[1].strip()):
        lines = [] if is_blank else [(n, line) for n, line in group if not line.startswith("-DOCSTART-")]
        sentence = list(itertools.dropwhile(lambda each: _is_comment(each[1]), lines))
        draft.remarks.tally("Comment lines, skipped", len(lines) - len(sentence))
        rows = [(number, _cells(line)) for number, line in sentence]
        if (
            rows
            and not draft.records
            and plain(rows[0][1][0]) in _TOKEN_HEADINGS
            and not _is_tagged(rows[0][1])
        ):
            draft.remarks.say("The first line was read as a header.")
            del rows[0]
        if rows:
            with draft.checking(next((n for n, cells in rows if not _is_tagged(cells)), rows[0][0])):
                fields = _sentence([cells for _, cells in rows], draft)
                for span in fields["label"]:
                    span["type"] = names.get(span["type"], span["type"])
                draft.add(rows[0][0], fields)


def _sentence(rows: list[list[str]], draft: Draft) -> Fields:
    if any(len(cells) < 2 for cells in rows):
        raise LabelError("The line does not have both a token and a tag. Put a tab between them.")
    is_numbered = all(len(cells) > 2 and cells[0] == str(number) for number, cells in enumerate(rows, 1))
    # A lone "1" may as well be a word.
    column = int(is_numbered and (len(rows) > 1 or rows[0][1] not in ("CD", "NUM", "-X-")))
    if any(len(cells) > 2 + column for cells in rows):
        draft.remarks.say("The columns between the token and the last one were skipped.")
    names = draft.options.label_names or {}
    return tags.to_fields(
        [cells[column] for cells in rows], [names.get(cells[-1], cells[-1]) for cells in rows]
    )


def write(rows: Sequence[Row], spec: TaskSpec, remarks: Remarks) -> bytes:
    labelled = [row for row in rows if row.label is not None]
    remarks.tally("Rows with no label, left out", len(rows) - len(labelled))
    if any(row.id is not None or row.context or row.extra for row in labelled):
        remarks.say("CoNLL has no room for ids, other columns or who labelled a row. JSONL keeps them.")
    tokenised, lines = tags.are_tokenised(labelled), []
    for row in labelled:
        tokens, row_tags = tags.from_row(row, tokenised, remarks)
        remarks.tally("Texts whose spacing changes as tokens", " ".join(tokens) != row.text)
        lines += [
            f"{token}\t{type_names.unspaced(tag, remarks)}\n"
            for token, tag in zip(tokens, row_tags, strict=True)
        ]
        lines.append("\n")
    return "".join(lines).encode()


CONLL = Format("CoNLL", ".conll", ("entities",), recognise, read, ("entities",), write)
