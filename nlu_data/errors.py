"""The errors that a user can fix. Each takes one argument, a message that names the cause."""


class UserError(Exception):
    """The base class of errors that are written for the user. `nlu-cli` shows them without a traceback.

    Example:
        >>> from nlu_server.local import LocalModel
        >>> try:
        ...     LocalModel("no-such-folder")
        ... except UserError as error:
        ...     print(type(error).__name__)
        ModelError
    """


class DataError(UserError):
    """A file, a row or a turn cannot be used. For a row, the message names its file and line.

    Example:
        >>> from pathlib import Path
        >>> from nlu_data.corpus import read_conversations
        >>> try:
        ...     read_conversations([Path("missing.csv")])
        ... except DataError as error:
        ...     print(error)
        cannot read missing.csv: No such file or directory
    """


class OutputError(UserError):
    """Writing the output would overwrite labels. `nlu-cli` treats this as a usage error, with exit status 2."""
