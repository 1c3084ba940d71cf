"""Data: importing texts, and naming their labels."""
