"""Commands for the people who share the app."""
