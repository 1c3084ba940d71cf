"""The `verbicl` command. Each subcommand parses its options, calls the workflow and prints."""

import importlib
import sys

# sqlite-utils imports pandas if it can, only to learn its column types, and that is a third of a command's start.
if "pandas" not in sys.modules:
    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("sqlite_utils")
    finally:
        del sys.modules["pandas"]
