import json

import pytest

from verbicl_core.formats import ReadOptions, read
from verbicl_core.records import TaskSpec, Term


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Save text, bytes or a list of JSON lines under a name, and read it."""
    folder = tmp_path_factory.mktemp("files")

    def load(name, content, kind="classify", labels=(), **options):
        if isinstance(content, list):
            content = "".join(json.dumps(each) + "\n" for each in content)
        path = folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, TaskSpec(kind, tuple(map(Term, labels))), ReadOptions(**options))

    return load
