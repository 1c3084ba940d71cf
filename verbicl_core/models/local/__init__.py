"""A transformers model on this machine. Only backend.py can be imported without torch."""
