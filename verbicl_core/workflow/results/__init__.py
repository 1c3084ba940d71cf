"""Results: scores, comparisons, audits and the report."""
