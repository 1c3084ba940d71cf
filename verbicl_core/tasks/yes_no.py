"""The ways in which people, spreadsheets and survey tools write yes and no."""

import re
import unicodedata

_YES = "true t yes y on x checked selected ja oui si sí sim wahr vrai verdadero 是 ✓ ✔ ☑ ☒ ✅"
_NO = "false f no n off unchecked nein nej nei nee non não falsch faux falso 否 ✗ ✘ ☐ ❌"
_WORDS = dict.fromkeys(_YES.split(), True) | dict.fromkeys([*_NO.split(), "not selected"], False)
_DIGIT = re.compile(r"([01])([.,]0+)?(e\+0+)?")
_EMOJI_STYLE = "\ufe0f"
_LONGEST = 40


def read_yes_no(words: str) -> bool | None:
    """Returns whether the words say yes, or None if they say neither yes nor no."""
    if len(words := words.strip()) > _LONGEST:
        return None
    word = unicodedata.normalize("NFKC", words).casefold().rstrip(f".{_EMOJI_STYLE}")
    return digit[1] == "1" if (digit := _DIGIT.fullmatch(word)) else _WORDS.get(word)
