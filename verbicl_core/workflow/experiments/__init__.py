"""Grids of simulated labelling loops. They read a project's gold and share its replies, and change nothing else."""
