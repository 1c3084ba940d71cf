"""The home folder, and the ways to start a project in it."""
