"""The simulator and the public sets."""

from dolphinlab.errors import InputError


def wants_public(data: str) -> bool:
    """Whether a notebook's `data` asks for the public sets. A misspelt value must not pass for either."""
    if data not in ("simulated", "public"):
        raise InputError(f"data must be 'simulated' or 'public', not {data!r}.")
    return data == "public"
