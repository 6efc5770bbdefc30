"""`export`: a result folder's calls, as corrected, for Raven and Audacity."""

import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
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


class Exporter:
    """Exports a folder in another process, which neither slows this one down nor dies with it."""

    def __init__(self, folder: Path) -> None:
        script = "import sys, dolphinlab; dolphinlab.export(sys.argv[1])"
        self._command = [sys.executable, "-P", "-c", script, str(folder.resolve())]
        self._queue = ThreadPoolExecutor(1)
        self.latest: Future[str] | None = None

    def _run(self) -> str:
        done = subprocess.run(self._command, capture_output=True, errors="replace", start_new_session=True)
        return (done.stderr.splitlines() or ["The export was stopped."])[-1] if done.returncode else ""

    def request(self) -> None:
        """Export soon, in place of a request that still waits. `latest` will hold any complaint."""
        if self.latest:
            self.latest.cancel()
        self.latest = self._queue.submit(self._run)
