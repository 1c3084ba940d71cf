"""One function for each thing that a user can do. Pages and commands call these, and hold no logic."""
