"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something in the user's files or settings. The message names the cause and, where known, the fix."""
