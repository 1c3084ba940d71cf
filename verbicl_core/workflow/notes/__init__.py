"""Notes: writing them on the model's mistakes, and reviewing them."""
