"""CoNLL: a token a line, its tag in the last column, and a blank line after each sentence."""

import itertools
import re
from collections.abc import Sequence

from verbicl_core.errors import LabelError
from verbicl_core.formats import conll, spans
from verbicl_core.formats.base import ALL_KINDS, Draft, Fields, Format, Remarks
from verbicl_core.formats.column_hints import plain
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
    return len(cells) > 1 and bool(spans.TAG.fullmatch(cells[-1]))


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not _is_tagged(_cells(line)) and not line.startswith("#\t")


def recognise(source: Source, draft: Draft) -> bool:
    lines = [_cells(line) for line in source.first_lines if not _is_comment(line)]
    tagged = [cells[-1] for cells in lines if _is_tagged(cells)]
    # Classes may be single letters too, but not O or B-something.
    is_tags = len(tagged) > 0.7 * len(lines) and any(tag in "Oo" or len(tag) > 2 for tag in tagged)
    return is_tags or (source.is_text and source.suffix in (".conll", ".iob", ".bio"))


def read(source: Source, draft: Draft) -> None:
    names = spans.respaced(draft.spec)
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
    return spans.to_fields(
        [cells[column] for cells in rows], [names.get(cells[-1], cells[-1]) for cells in rows]
    )


def write(rows: Sequence[Row], spec: TaskSpec, remarks: Remarks) -> bytes:
    labelled = [row for row in rows if row.label is not None]
    remarks.tally("Rows with no label, left out", len(rows) - len(labelled))
    if any(row.id is not None or row.context or row.extra for row in labelled):
        remarks.say("CoNLL has no room for ids, other columns or who labelled a row. JSONL keeps them.")
    tokenised, lines = spans.are_tokenised(labelled), []
    for row in labelled:
        tokens, row_tags = spans.from_row(row, tokenised, remarks)
        remarks.tally("Texts whose spacing changes as tokens", " ".join(tokens) != row.text)
        lines += [
            f"{token}\t{spans.unspaced(tag, remarks)}\n" for token, tag in zip(tokens, row_tags, strict=True)
        ]
        lines.append("\n")
    return "".join(lines).encode()


CONLL = Format("CoNLL", ".conll", ("entities",), recognise, read, ("entities",), write)


_WORD_LINE = re.compile(
    r"(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|(?P<empty>\.\d+))?\t(?P<form>[^\t]+)(?:\t[^\t]*){7}\t(?P<misc>[^\t]*)"
)
_MISC_TAG = re.compile(r"(?:^|\|)(?:NER?|name|ent|entity|ner_tag)=(O|[BIESLU]-[^|]+)(?=\||$)", re.IGNORECASE)
_COMMENT = re.compile(r"# *(sent_id|text) *= *(.*)")


def _recognise_u(source: Source, draft: Draft) -> bool:
    lines = [_WORD_LINE.fullmatch(line.rstrip()) for line in source.first_lines if not line.startswith("#")]
    words = [line["misc"] for line in lines if line and " " not in line["form"]]
    # With a bare tag in the last column it is CoNLL, and with neither "_" nor a field there, a table.
    fits = sum(misc == "_" or "=" in misc for misc in words) > 0.9 * len(lines)
    return fits or (source.is_text and source.suffix == ".conllu" and not conll.recognise(source, draft))


def _read_u(source: Source, draft: Draft) -> None:
    is_tagged = draft.spec.kind == "entities" and any(
        _MISC_TAG.search(line.rstrip().rpartition("\t")[2])
        for _, line in source.lines()
        if not line.startswith("#")
    )
    if draft.spec.kind == "entities" and not is_tagged:
        draft.remarks.say("No word has a tag such as NER=B-PER, so the sentences were read with no label.")
    for is_blank, group in itertools.groupby(source.lines(), key=lambda each: not each[1].strip()):
        lines = [] if is_blank else list(group)
        about = {match[1]: match[2] for _, line in lines if (match := _COMMENT.fullmatch(line.rstrip()))}
        words = {
            number: _WORD_LINE.fullmatch(line.rstrip()) for number, line in lines if not line.startswith("#")
        }
        if words:
            with draft.checking(next((number for number, word in words.items() if not word), min(words))):
                if not all(words.values()):
                    raise LabelError("The line does not have CoNLL-U's ten columns. Put a tab between them.")
                draft.add(
                    min(words), about | _sentence_u(list(filter(None, words.values())), about, is_tagged)
                )


def _sentence_u(words: list[re.Match[str]], about: dict[str, str], is_tagged: bool) -> Fields:
    """A contraction has a line of its own, such as "4-5 du", before the lines of its words."""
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
    return spans.to_fields(tokens, token_tags if is_tagged else None, text)


CONLLU = Format("CoNLL-U", ".conllu", ALL_KINDS, _recognise_u, _read_u)
