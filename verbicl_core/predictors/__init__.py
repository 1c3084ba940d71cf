"""Whatever maps texts to predictions."""
