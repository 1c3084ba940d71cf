"""Faults that a person can fix. Each message names the cause and the fix, and is shown as plain text."""


class UserError(Exception):
    """Something the user gave or set up is wrong."""


class LabelError(UserError):
    """A label, or a model's reply, does not fit the task."""


class ConflictError(UserError):
    """Someone else changed the thing first."""
