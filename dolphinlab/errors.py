"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something in the user's files or settings. The message names the cause and, where known, the fix."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()  # what a notebook shows in place of a traceback
