"""Failures that a user can mend."""

# What reading a record raises if a key is missing, or has a value of the wrong kind.
DAMAGE = ValueError, LookupError, TypeError, AttributeError, ArithmeticError


class AnalysisError(Exception):
    """Bad input or usage. The message names the file, the cause and the remedy, in one line."""


def damaged(name: str, error: Exception) -> str:
    return f"{name} has a record that cannot be used ({type(error).__name__}: {error})"
