"""Predict: a project's Labeller, what a run of it will take, and the runner."""
