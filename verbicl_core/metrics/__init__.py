"""Scores, their intervals and breakdowns, and agreement between people."""
