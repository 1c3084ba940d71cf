"""A project's work as files for other tools."""
