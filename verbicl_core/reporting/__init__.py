"""Figures, highlighted labels and the HTML report."""
