import json
import shlex
import sys

import pytest

from verbicl_core.cli.main import main


@pytest.fixture
def verbicl(monkeypatch, capsys, tmp_path):
    """Runs a command with --json. Returns its value, or the message of a command that fails."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["verbicl", *map(str, arguments), "--json"])
        try:
            main()
            code = 0
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert code == status, err
        return err if status else json.loads(out)

    return run


@pytest.fixture
def shown(monkeypatch, capsys, tmp_path):
    """Runs a command as it would be typed, and returns its standard output followed by its standard error."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        main()
        return "".join(capsys.readouterr())

    return run
