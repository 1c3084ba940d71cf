"""The servers that Verb-ICL knows by name."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Preset:
    """A starting point for a model's settings. A `base_url` of None is OpenAI's.

    A provider's `key` is the environment variable that holds its key, which goes to `base_url` alone.
    An address that `is_example` only shows the shape, and belongs to a stranger.
    """

    title: str
    base_url: str | None
    example_model: str
    help: str
    key: str = ""
    is_example: bool = False


def _provider(title: str, base_url: str | None, example_model: str, key: str) -> Preset:
    return Preset(title, base_url, example_model, f"Set {key}, then restart.", key)


_OWN_KEY = "If it needs a key, set VERBICL_API_KEY, and set VERBICL_BASE_URL to the server's address."
PRESETS = {
    "openai": _provider("OpenAI", None, "gpt-6-luna", "OPENAI_API_KEY"),
    "anthropic": _provider(
        "Anthropic", "https://api.anthropic.com/v1", "claude-haiku-5-5", "ANTHROPIC_API_KEY"
    ),
    "gemini": _provider(
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-3.8-flash",
        "GEMINI_API_KEY",
    ),
    "mistral": _provider("Mistral", "https://api.mistral.ai/v1", "mistral-small-latest", "MISTRAL_API_KEY"),
    "openrouter": _provider(
        "OpenRouter", "https://openrouter.ai/api/v1", "openai/gpt-6-luna", "OPENROUTER_API_KEY"
    ),
    "groq": _provider("Groq", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b", "GROQ_API_KEY"),
    "azure": Preset(
        "Azure OpenAI",
        "https://YOUR-RESOURCE.openai.azure.com/openai/v1",
        "my-deployment",
        "The model is your deployment's name. Set AZURE_OPENAI_API_KEY, and set AZURE_OPENAI_ENDPOINT "
        "to the resource's address.",
        is_example=True,
    ),
    "ollama": Preset(
        "Ollama",
        "http://localhost:11434/v1",
        "llama3.1:8b",
        "No key is needed. Ollama cuts long prompts, so start it with OLLAMA_CONTEXT_LENGTH=8192 or more.",
    ),
    "lmstudio": Preset(
        "LM Studio",
        "http://localhost:1234/v1",
        "openai/gpt-oss-20b",
        f"Start the server in LM Studio first. {_OWN_KEY}",
    ),
    "vllm": Preset(
        "vLLM",
        "http://localhost:8000/v1",
        "Qwen/Qwen2.5-7B-Instruct",
        f"Use the model name that vLLM serves. {_OWN_KEY}",
    ),
    "llama.cpp": Preset(
        "llama.cpp",
        "http://localhost:8080/v1",
        "default",
        f"A llama-server with one model answers to any model name. {_OWN_KEY}",
    ),
    "other": Preset(
        "Another OpenAI-compatible server",
        "https://example.com/v1",
        "model-name",
        f"The address usually ends in /v1. {_OWN_KEY}",
        is_example=True,
    ),
}
# The servers that a command takes by name.
ADDRESSES = {name: preset.base_url for name, preset in PRESETS.items() if not preset.is_example}
