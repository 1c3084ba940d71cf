"""A project is one SQLite file. All SQL lives here, as functions of an open database."""
