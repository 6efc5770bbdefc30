"""Keeping a result folder's Raven and Audacity files up to date during a review."""

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from dolphinlab.errors import InputError, plain_errors
from dolphinlab.files import exports
from dolphinlab.files.ownership import kept_message


def _export_or_complain(folder: str) -> None:
    """The work of an Exporter's process, whose last words are its complaint."""
    try:
        with plain_errors():
            _, kept = exports.refresh(Path(folder))
    except InputError as error:
        sys.exit(str(error))
    if kept:
        sys.exit(f"{kept_message(kept, 'unchanged')} Take in the edits, or move a file away.")


class Exporter:
    """Exports a folder in another process, which neither slows this one down nor dies with it."""

    def __init__(self, folder: Path) -> None:
        script = f"import sys, {__name__} as module; module._export_or_complain(sys.argv[1])"
        self._command = [sys.executable, "-P", "-X", "utf8", "-c", script, str(folder.resolve())]
        self._queue = ThreadPoolExecutor(1)
        self.latest: Future[str] | None = None

    def _run(self) -> str:
        done = subprocess.run(
            self._command, capture_output=True, encoding="utf-8", errors="replace", start_new_session=True
        )
        return (done.stderr.splitlines() or ["The export was stopped."])[-1] if done.returncode else ""

    def request(self) -> None:
        """Export soon, in place of a request that still waits. `latest` will hold any complaint."""
        if self.latest:
            self.latest.cancel()
        self.latest = self._queue.submit(self._run)
