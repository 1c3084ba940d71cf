"""Finds a Hugging Face model's files, downloading them once, and the device to run it on."""

import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from verbicl_core.errors import UserError
from verbicl_core.records import Progress, digest, silent

if TYPE_CHECKING:
    import torch

# In order of preference. Python files are never downloaded, so no remote code can run.
_WEIGHTS = (("model", ".safetensors"), ("pytorch_model", ".bin"))
_SETTINGS = (".json", ".txt", ".model", ".jinja")
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")


def fetch(name: str, progress: Progress = silent) -> Path:
    """Returns the folder that holds the model `name`. A hub id is downloaded unless it is cached."""
    _quieten()
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        if not (folder / "config.json").is_file():
            raise UserError(f"{name} has no config.json. Name a folder saved by transformers.")
        return folder

    from httpx2 import HTTPError
    from huggingface_hub import errors

    try:
        return _cached(name) or _download(name, progress)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise UserError(
            f"There is no folder or open Hugging Face model called {name!r}. "
            "Check the spelling, or set HF_TOKEN for a gated or private model."
        ) from error
    except (OSError, HTTPError) as error:
        raise UserError(
            f"{name} could not be downloaded ({_first_line(error)}). "
            "Check the name and the connection, or name a folder that holds the model."
        ) from error


def is_cached(name: str) -> bool:
    """Says whether the model can be loaded with no download."""
    with suppress(ValueError):  # It is no hub id, which loading it will explain.
        return Path(name).expanduser().is_dir() or _cached(name) is not None
    return False


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json")
    return Path(config).parent if isinstance(config, str) and _is_complete(Path(config).parent) else None


def folder_state(name: str) -> list[tuple[str, int]]:
    """Changes when a model is trained again into the same folder. A hub id is no folder, and gives []."""
    files = Path(name).expanduser().glob("*model*")
    return sorted((file.name, file.stat().st_mtime_ns) for file in files)


def revision(name: str) -> str:
    """Returns a digest of a folder's state, or "" for a hub id."""
    return digest(state) if (state := folder_state(name)) else ""


@contextmanager
def loading(explain: Callable[[str], str]) -> Iterator[None]:
    """Turns a model that does not load into a UserError. `explain` words it, given the library's reason."""
    import torch
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError, torch.OutOfMemoryError) as error:
        raise UserError(explain(_first_line(error))) from error


def device() -> "torch.device":
    import torch

    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def half_precision(device: "torch.device") -> str:
    """Names the 16-bit type for a GPU. float16 comes last, since some models overflow in it and write nothing."""
    import torch

    # Every macOS that this torch runs on has bfloat16.
    lacks_bfloat = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return "float16" if lacks_bfloat else "bfloat16"


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _quieten() -> None:
    """Progress goes through callbacks, so the libraries' own bars and warnings would only be noise."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()


def _is_complete(folder: Path) -> bool:
    """Weights are downloaded last, so an interrupted download lacks some of them."""
    if not any(any(folder.glob(pattern)) for pattern in _VOCABULARIES):
        return False
    for stem, suffix in _WEIGHTS:
        index = folder / f"{stem}{suffix}.index.json"
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else [stem + suffix]
        if all((folder / shard).is_file() for shard in shards):
            return True
    return False


def _needed(name: str, files: list[str]) -> list[str]:
    """Returns the settings, the tokenizer and one set of weights, in that order."""
    files = sorted(file for file in files if "/" not in file)
    settings = [file for file in files if file.endswith(_SETTINGS)]
    for stem, suffix in _WEIGHTS:
        weights = [
            f for f in files if f == stem + suffix or (f.startswith(f"{stem}-") and f.endswith(suffix))
        ]
        if weights and "config.json" in settings:
            return settings + weights
    raise UserError(f"{name} has no weights that transformers can load. Name a model with safetensors files.")


def _download(name: str, progress: Progress) -> Path:
    from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils.tqdm import tqdm

    listing = HfApi().model_info(name, files_metadata=True, timeout=30).siblings or []
    listed = {file.rfilename: file.size for file in listing}  # a mirror may leave the sizes out
    sizes = {
        file: listed[file] or get_hf_file_metadata(hf_hub_url(name, file)).size or 0
        for file in _needed(name, list(listed))
    }
    total = sum(sizes.values())
    finished = current = 0
    cancelled = Event()

    class Counter(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(initial=options.get("initial", 0), disable=True)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            nonlocal current
            if cancelled.is_set():
                raise InterruptedError
            self.n += n or 0
            current = max(current, int(self.n))

    # The download has its own thread, so that `progress` is only ever called on the caller's.
    with ThreadPoolExecutor(1) as worker:
        try:
            for file, size in sizes.items():
                current = 0
                download = worker.submit(hf_hub_download, name, file, tqdm_class=Counter)
                while wait([download], timeout=0.25).not_done:
                    progress(f"Downloading {name}", min(finished + current, total), total)
                path = Path(str(download.result()))
                finished += size
                progress(f"Downloading {name}", finished, total)
        finally:
            cancelled.set()
    return path.parent
