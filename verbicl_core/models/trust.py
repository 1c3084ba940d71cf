"""The servers that this user has confirmed. A project or a labeller can name any server, so it is never enough."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from verbicl_core import paths
from verbicl_core.errors import UserError
from verbicl_core.models.servers import ADDRESSES, check_settings, server_url
from verbicl_core.records import ModelSettings

HOSTS_VARIABLE = "VERBICL_TRUSTED_HOSTS"


def trusted_servers() -> list[str]:
    return sorted(set(_file().read_text(encoding="utf-8").split())) if _file().is_file() else []


def is_trusted(model: ModelSettings) -> bool:
    """Says whether the server is confirmed. The whole address must match, since a gateway serves many accounts."""
    if model.is_local:
        return True
    check_settings(model)
    url = server_url(model)
    hosts = os.environ.get(HOSTS_VARIABLE, "").lower().replace(",", " ").split()
    return urlsplit(url).hostname in hosts or url in trusted_servers()


def trust(model: ModelSettings, unless_in: Iterable[ModelSettings] = ()) -> None:
    """Confirms a server that the user has just typed or agreed to. `unless_in` is what a form was filled from."""
    shown = [server_url(each) for each in unless_in if not each.is_local]
    if is_trusted(model) or server_url(model) in shown:
        return
    try:
        _file().parent.mkdir(parents=True, exist_ok=True)
        with _file().open("a", encoding="utf-8") as file:
            file.write(f"{server_url(model)}\n")
    except OSError as error:
        raise UserError(
            f"The server cannot be recorded in {_file()} ({error.strerror}). Set VERBICL_CONFIG to a "
            f"folder that you can write to, or list its host in {HOSTS_VARIABLE}."
        ) from error


def on_server(model: ModelSettings, typed: str | None, others: Sequence[ModelSettings]) -> ModelSettings:
    """Puts the model on the server that was typed, or else on the first of the others'.

    Naming a server confirms it, as does naming one of OpenAI's models. Inheriting an address does not.
    """
    if typed:
        model = replace(model, base_url=ADDRESSES.get(typed.lower(), typed))
    elif not model.is_local:
        model = replace(model, base_url=next((each.base_url for each in others if not each.is_local), None))
    if typed or not model.base_url:
        trust(model)
    return model


def distrust(model: ModelSettings) -> None:
    url, known = server_url(model), trusted_servers()
    if url not in known:
        raise UserError("That server is not confirmed. `verbicl trust` lists those that are.")
    _file().write_text("".join(f"{each}\n" for each in known if each != url), encoding="utf-8")


def require_trusted(model: ModelSettings) -> None:
    if not is_trusted(model):
        # The address comes from a file, so it is kept out of a command that someone might paste.
        raise UserError(
            f"Nothing was sent, because you have not confirmed the server at {server_url(model)} on this "
            "machine. If it may see your texts and its key, confirm it in Settings, or run "
            "`verbicl trust ADDRESS` with that address."
        )


def _file() -> Path:
    return paths.config() / "servers.txt"
