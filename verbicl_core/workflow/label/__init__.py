"""Label: a person's queue, and what they save, skip and flag in it."""
