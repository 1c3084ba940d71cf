import json
import subprocess
import sys

from tests.support.projects import fallible, with_labels
from tests.support.scripted_server import ScriptedServer
from verbicl_core.workflow.predict.prediction import predict

HEAVY = """torch transformers tokenizers huggingface_hub sklearn scipy pandas pyarrow openpyxl openai httpx2
genai_prices streamlit plotly jinja2 bm25s py3langid dask distributed""".split()  # noqa: SIM905
RUN = """
import json, sys
from verbicl_core.cli.main import cli
for command in json.loads(sys.argv[1]):
    cli.main(command, standalone_mode=False)
    needed = {"scipy"} if command[0] == "score" else set()  # for its intervals
    if loaded := (set(sys.argv[2:]) - needed) & set(sys.modules):
        sys.exit(f"{command[0]} imported {loaded}")
"""


def test_help_and_version_import_no_command():
    commands = json.dumps([["--help"], ["--version"]])
    unwanted = ["numpy", "pydantic", "sqlite_utils", "verbicl_core.cli.options"]
    done = subprocess.run([sys.executable, "-c", RUN, commands, *unwanted], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_commands_that_need_no_model_import_no_heavy_library(tmp_path):
    with ScriptedServer(fallible()) as server:
        project = with_labels(tmp_path, server=server)
        predict(project, limit=4)
    path = str(project.path)
    commands = [["--help"], *([name, path] for name in ("status", "runs", "labels", "review"))]
    commands += [["export", path, what] for what in ("labels", "predictions", "labeller")] + [["score", path]]
    done = subprocess.run(
        [sys.executable, "-c", RUN, json.dumps(commands), *HEAVY], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
