"""The Label step: each person's queue, and what they save, skip and flag in it."""
