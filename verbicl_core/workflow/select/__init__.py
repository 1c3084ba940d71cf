"""Select: which examples to label, at first and in later rounds."""
