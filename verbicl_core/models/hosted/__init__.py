"""A model on an OpenAI-compatible server. The client, which is slow to import, is loaded on first use."""
