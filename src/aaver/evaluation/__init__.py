"""Scoring a model, or another tool's vectors, under a named protocol."""
