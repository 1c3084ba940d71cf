"""In-context learning: a language model answers from retrieved demonstrations and their notes."""
