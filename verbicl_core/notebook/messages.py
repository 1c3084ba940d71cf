"""The workflow's messages name a command's options, which have other names in Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from verbicl_core.errors import UserError

_ARGUMENTS = {
    "--against": "`against`",
    "--as labels": 'use="labels"',
    "--blank-is-none": "options=ReadOptions(blank_is_none=True)",
    "--budget": "`budget`",
    "--keep-labels": "replace_labels=False",
    "--label-column": "`label_column`",
    "--label-names": "`label_names`",
    "--llm-share 1": "llm_share=1",
    "--make-baseline": "`make_baseline`",
    "--minutes": "`minutes`",
    "--price INPUT OUTPUT": "model=ModelSettings(name, price=Price(input, output))",
    "--replace-gold": "replace_gold=True",
    "--replace-labels": "replace_labels=True",
    "--skip-bad-rows": "skip_bad_rows=True",
}
_OPTION = re.compile("|".join(_ARGUMENTS))


def for_python(message: str) -> str:
    return _OPTION.sub(lambda found: _ARGUMENTS[found[0]], message)


@contextmanager
def naming_arguments() -> Iterator[None]:
    """Decorates a method, so that its errors name Python's arguments."""
    try:
        yield
    except UserError as error:
        error.args = tuple(for_python(each) if isinstance(each, str) else each for each in error.args)
        raise
