"""`export`: a result folder's calls, as corrected, for Raven and Audacity."""

import os
from pathlib import Path

import pandas as pd

from dolphinlab.files import exports
from dolphinlab.files.corrections import read_calls
from dolphinlab.files.tables import numbers, read_table


def export(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Write a result folder's Raven and Audacity files anew, with its corrections. Returns the calls."""
    folder = Path(folder).expanduser()
    calls, path, measures = (
        read_calls(folder),
        folder / "recordings.csv",
        ("duration_s", "sample_rate_hz", "channel"),
    )
    recordings = read_table(path, required=("file", "status", *measures))
    exports.export(
        calls, recordings.assign(**{name: numbers(recordings, name, path) for name in measures}), folder
    )
    return calls
