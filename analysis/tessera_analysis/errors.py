"""The one exception for failures that a user can mend."""


class AnalysisError(Exception):
    """Bad input or usage. The message names the file, the cause and the remedy, in one line."""
