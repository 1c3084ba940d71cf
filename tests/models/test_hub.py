"""Downloads, against a hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from verbicl_core.errors import UserError
from verbicl_core.hub import fetch

COMMIT = "a" * 40
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
NEEDED = {
    "config.json": b"{}",
    "tokenizer.json": b"{ }",
    "model.safetensors.index.json": json.dumps({"weight_map": dict(zip("ab", SHARDS, strict=True))}).encode(),
    SHARDS[0]: b"1" * 1000,
    SHARDS[1]: b"2" * 1000,
}
FILES = {**NEEDED, "pytorch_model.bin": b"pickle", "modeling.py": b"code", "onnx/config.json": b"other"}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if "/team/model" not in self.path:
            body, status = b"{}", 404
        elif self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in FILES]
            body, status = json.dumps({"id": "team/model", "siblings": siblings}).encode(), 200
        else:
            body, status = FILES[self.path.rpartition("/")[2]], 200
        self.send_response(status)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub_paths(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server.paths
        server.shutdown()


def test_only_needed_files_are_downloaded_and_only_once(hub_paths):
    reports = []
    folder = fetch("team/model", lambda stage, done, total: reports.append((done, total)))
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == NEEDED
    size = sum(map(len, NEEDED.values()))
    assert reports == sorted(reports)
    assert reports[-1] == (size, size)
    hub_paths.clear()
    assert fetch("team/model") == folder
    assert fetch(str(folder)) == folder
    assert hub_paths == []


def test_a_cancelled_download_is_not_taken_for_a_whole_one(hub_paths):
    def cancel_after_one_shard(stage, done, total):
        if done > 1000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch("team/model", cancel_after_one_shard)
    assert (fetch("team/model") / SHARDS[1]).is_file()


@pytest.mark.parametrize("name", ["team/typo", "/no/such/folder", ""])
def test_an_unknown_name_is_a_users_mistake(hub_paths, name):
    with pytest.raises(UserError, match="no folder or open Hugging Face model"):
        fetch(name)


def test_offline_says_so(hub_paths, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="could not be downloaded"):
        fetch("team/model")
