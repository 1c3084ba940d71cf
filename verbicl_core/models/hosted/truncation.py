"""Signs that a server cut a prompt short, or that a reply was cut off because the model kept repeating itself."""

import regex  # type: ignore[import-untyped]

# Tokenizers cut text at about these places before they look anything up, so each piece is at least a token.
_PIECE = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,3}|[^\w\s]?[\p{L}\p{M}]+|\p{N}{1,3}|[^\w\s]+", regex.VERSION1
)
_MOST_BYTES_A_TOKEN = 5
# A server that counts fewer tokens than this is miscounting, since no context is so short.
_SHORTEST_CONTEXT = 128
_LOOP_CHARACTERS, _LOOP_REPEATS = 200, 4


def was_cut(prompt: str, tokens_read: int) -> bool:
    """Says whether the server read far fewer tokens than any tokenizer would make of this prompt."""
    if not _SHORTEST_CONTEXT <= tokens_read < len(prompt.encode(errors="replace")) / _MOST_BYTES_A_TOKEN:
        return False
    return tokens_read < 0.75 * len(_PIECE.findall(prompt))


def is_repeating(text: str) -> bool:
    return len(text) > _LOOP_CHARACTERS and text.count(text[-_LOOP_CHARACTERS:]) >= _LOOP_REPEATS
