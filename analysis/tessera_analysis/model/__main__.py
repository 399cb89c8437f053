"""Prints the table of predictions in docs/scaling.md."""

from .table import markdown

print(markdown())
