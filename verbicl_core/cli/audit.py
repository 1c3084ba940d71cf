"""Commands that judge a pool run by a sample, and send its least sure answers to review."""
