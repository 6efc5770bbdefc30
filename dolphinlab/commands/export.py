"""`export`: a result folder's calls, as corrected, for Raven and Audacity."""

import os
from pathlib import Path

import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.files import exports


@checked
def export(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Bring a result folder's Raven and Audacity files up to date with its corrections. Returns the calls.

    folder: a result folder of `discover` or `annotate`.

    A file that was edited is kept, and named in the log. Move it away to get a fresh one.
    """
    calls, _ = exports.refresh(Path(folder).expanduser())
    return calls
