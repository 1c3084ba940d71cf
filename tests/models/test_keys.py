"""A key goes only to the server that it was given for, and never comes back."""

from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from tests.support.asking import ask
from tests.support.dialects import Anthropic
from tests.support.scripted_server import Completion, Fault, Raw, ScriptedServer
from verbicl_core.errors import UserError
from verbicl_core.models import PRESETS, MemoryReplies, Request, check_settings, key_source
from verbicl_core.models.hosted.backend import HostedBackend
from verbicl_core.models.prices import price
from verbicl_core.models.servers import KEY_SERVERS, server_url
from verbicl_core.records import ModelSettings


@pytest.fixture(autouse=True)
def every_key(monkeypatch):
    providers = [preset.key for preset in PRESETS.values() if preset.key]
    for name in (*KEY_SERVERS, *providers, "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: secret-team")


def call(url):
    [(_, reply)] = ask(ModelSettings("m", url), [Request("a", 5)], MemoryReplies())
    return reply


def secrets(server):
    return {name: value for name, value in server.calls[0].headers.items() if "secret" in value}


def test_an_unnamed_server_gets_nothing(monkeypatch):
    with ScriptedServer(str.upper) as server, ScriptedServer(str.upper) as named:
        for variable in KEY_SERVERS.values():
            monkeypatch.setenv(variable, named.url)
        call(server.url)
    assert secrets(server) == {}
    assert "authorization" not in server.calls[0].headers


@pytest.mark.parametrize("key", ["VERBICL_API_KEY", "AZURE_OPENAI_API_KEY"])
def test_a_named_server_gets_its_own_key_alone(monkeypatch, key):
    with ScriptedServer(str.upper) as server:
        monkeypatch.setenv(KEY_SERVERS[key], server.url.removesuffix("v1"))
        assert key_source(ModelSettings("m", server.url)) == key
        call(server.url)
    assert secrets(server) == {"authorization": f"Bearer secret-{key}"}


def test_openais_key_follows_openai_base_url_and_then_goes_nowhere_else(monkeypatch):
    assert key_source(ModelSettings("gpt-6-sol")) == "OPENAI_API_KEY"
    with ScriptedServer(str.upper) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        call(None)
    assert server.calls[0].headers["authorization"] == "Bearer secret-OPENAI_API_KEY"
    assert key_source(ModelSettings("gpt-6-sol", "https://api.openai.com/v1")) is None


@pytest.mark.parametrize(
    "url",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com:8443/v1",
        "https://api.openai.com.example/v1",
        "https://other.example\\@api.openai.com/v1",
    ],
)
def test_a_lookalike_address_has_no_key(url):
    assert key_source(ModelSettings("m", url)) is None


def test_a_redirect_is_not_followed(monkeypatch):
    with ScriptedServer(str.upper) as elsewhere:
        moved = Raw(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with ScriptedServer(lambda prompt: moved) as server:
            monkeypatch.setenv("VERBICL_BASE_URL", server.url)
            with pytest.raises(UserError, match="redirects"):
                call(server.url)
    assert elsewhere.calls == []


ECHO = "Wrong key: secret-VERBICL_API_KEY"


@pytest.mark.parametrize(
    "answer",
    [
        *(Fault(status, ECHO) for status in (400, 401, 403, 404, 500)),
        Fault(400, "x" * 380 + ECHO),
        Raw(ECHO, 502),
        Completion(ECHO),
        Completion(None, refusal=ECHO),
    ],
)
def test_an_echoed_key_is_never_repeated(monkeypatch, answer):
    with ScriptedServer(lambda prompt: answer) as server:
        monkeypatch.setenv("VERBICL_BASE_URL", server.url)
        try:
            told = repr(call(server.url))
        except UserError as error:
            told = repr((error, error.__context__))
    assert secrets(server)
    assert "secret" not in told


@pytest.mark.parametrize(
    "model",
    [
        ModelSettings(" "),
        ModelSettings("local:"),
        ModelSettings("m", "localhost:8000"),
        ModelSettings("m", "file:///secret"),
        ModelSettings("m", "http://localhost:secret/v1"),
        ModelSettings("m", "https://me:secret@host.example/v1"),
        ModelSettings("m", "https://host.example/v1?key=secret"),
        ModelSettings("m", temperature=-1),
        ModelSettings("m", max_tokens=0),
    ],
)
def test_bad_settings_are_refused_without_being_repeated(model):
    with pytest.raises(UserError) as refusal:
        check_settings(model)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_is_valid_and_explains_its_key(name):
    preset = PRESETS[name]
    keys = {"azure": "AZURE_OPENAI_API_KEY", "ollama": "No key"}
    check_settings(ModelSettings(preset.example_model, preset.base_url))
    assert (preset.key or keys.get(name, "VERBICL_API_KEY")) in preset.help


@pytest.mark.parametrize("name", [name for name, preset in PRESETS.items() if preset.key])
def test_a_providers_key_goes_to_that_provider_alone_and_its_example_has_a_price(monkeypatch, name):
    preset = PRESETS[name]
    model = ModelSettings(preset.example_model, preset.base_url)
    assert key_source(model) == preset.key and price(model, 1000, 1000) > 0
    host = urlsplit(server_url(model)).netloc
    for url in (f"http://{host}/v1", f"https://{host}.example/v1", f"https://{host}:8443/v1"):
        assert key_source(ModelSettings("m", url)) is None
    monkeypatch.delenv(preset.key)
    assert key_source(model) is None


def test_anthropic_gets_its_key_as_each_of_its_apis_wants_it(monkeypatch):
    with ScriptedServer(str.upper, dialect=Anthropic()) as server:
        monkeypatch.setitem(PRESETS, "anthropic", replace(PRESETS["anthropic"], base_url=server.url))
        call(server.url)
        assert HostedBackend(ModelSettings("m", server.url)).list_models() == ["another", "claude-haiku-5-5"]
    assert secrets(server) == {"authorization": "Bearer secret-ANTHROPIC_API_KEY"}
    assert server.listings[0].headers["x-api-key"] == "secret-ANTHROPIC_API_KEY"
