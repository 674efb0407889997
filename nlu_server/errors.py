"""Failures of a model or of what runs it."""

from nlu_data.errors import UserError


class ModelError(UserError):
    """A model folder cannot be read or written."""


class UnavailableError(UserError):
    """Redis or Triton did not answer. The same request may succeed later."""
