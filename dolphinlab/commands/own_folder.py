"""A folder for results that must never take the place of a study."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from dolphinlab.errors import InputError
from dolphinlab.files.claims import RUN, Claim, claim, read_run


def claim_own(
    folder: Path, run: Mapping[str, Any], outputs: Iterable[str], *, overwrite: bool
) -> AbstractContextManager[Claim]:
    """As `claim`, but the results of another command are refused even with `overwrite`."""
    if (folder / RUN).is_file() and read_run(folder).get("command") != run["command"]:
        raise InputError(
            f"{folder} holds the results of another command. Give {run['command']} its own folder."
        )
    return claim(folder, run, outputs, overwrite=overwrite)
