"""Work that several people share: their answers, their agreement, and what waits for each."""
