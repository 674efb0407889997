"""Failures that users can act on."""


class UserError(Exception):
    """A failure whose message is written for the user, and is shown without a traceback."""


class DataError(UserError):
    """A file or its rows cannot be used."""


class OutputError(UserError):
    """Writing where the user asked would destroy something of theirs."""
