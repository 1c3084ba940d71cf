"""The Python interface, for notebooks and programs: it takes tables, calls the workflow, and returns tables."""
