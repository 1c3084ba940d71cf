"""People: signing in, sharing a batch, and settling their differences."""
