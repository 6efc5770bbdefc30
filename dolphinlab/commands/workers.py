"""Running per-file work on this machine's cores or on a dask cluster, and keeping what is finished."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import dolphinlab
from dolphinlab.discovery.calls.survey import Progress, quietly
from dolphinlab.errors import InputError
from dolphinlab.files.ownership import digest
from dolphinlab.files.stages import save_part
from dolphinlab.progress import progress
from dolphinlab.threads import in_processes, in_threads

CONNECT_S = 5
WORKERS_S = 20  # also the time in which a lost worker may come back
_POLL_S = 1
_PACKAGE = Path(dolphinlab.__file__).parent
_NO_METHOD = {"__pycache__", "bundle", "views"}  # folders that decide no result


@dataclass(frozen=True)
class Job:
    """`function(load(name), shared)`, whose result is kept at `path`. The input is loaded when needed."""

    path: Path
    function: Callable[..., Any]
    load: Callable[[str], Any]
    name: str
    shared: Any
    long: bool  # enough work to spread over the cores by itself
    brief: bool = False  # so little work that most of it is Python's

    def task(self) -> tuple[Path, Callable[..., Any], Any, Any]:
        return self.path.absolute(), self.function, self.load(self.name), self.shared


Runner = Callable[[list[Job]], Iterable[Any]]


def fingerprint(*parts: Any) -> str:
    """A file name that changes with any of the parts."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _code_on_disk() -> str:
    files = {}
    for path in _PACKAGE.rglob("*"):
        name = path.relative_to(_PACKAGE)
        hidden = any(part.startswith(".") for part in name.parts)
        if _NO_METHOD.isdisjoint(name.parts) and not hidden and path.is_file():
            files[name.as_posix()] = digest(path)
    return fingerprint(sorted(files.items()))


_LOADED_CODE = _code_on_disk()


def code_version() -> str:
    """A fingerprint of the package's code and data, which can change while the version number does not."""
    on_disk = _code_on_disk()
    # After an edit, a running Python holds the old code, or the new, or some of each.
    return on_disk if on_disk == _LOADED_CODE else fingerprint(_LOADED_CODE, on_disk)


def _do(task: tuple[Path, Callable[..., Any], Any, Any], shown: Progress = quietly) -> None:
    path, function, loaded, shared = task
    save_part(path, function(loaded, shared, progress=shown))


def _locally(jobs: list[Job]) -> Iterator[None]:
    brief = [job for job in jobs if job.brief]
    yield from in_processes(_do, map(Job.task, brief), len(brief))
    yield from in_threads(lambda job: _do(job.task()), [job for job in jobs if not (job.long or job.brief)])
    yield from map(partial(_do, shown=progress), (job.task() for job in jobs if job.long))


def _other_code() -> InputError:
    return InputError(
        "A dask worker runs other dolphinlab code than this machine, and would give other results. "
        "Install the same dolphinlab everywhere, and restart the workers."
    )


def _require_code(code: str) -> None:
    if code != _LOADED_CODE:
        raise _other_code()


def _on_worker(code: str, function: Callable[..., Any], *arguments: Any) -> Any:
    _require_code(code)  # for each job, since a worker may join at any time
    return function(*arguments)


def _await_worker(client: Any, complaint: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKERS_S)
    except OSError as error:  # a timeout, or a scheduler that is gone too
        raise InputError(complaint) from error


def _on_cluster(client: Any, code: str, jobs: list[Job]) -> Iterator[None]:
    from distributed import KilledWorker

    waiting, executor = iter(jobs), client.get_executor(pure=False)
    running: dict[Future, Job] = {}
    lost = "The last dask worker is gone. Start some with `dask worker`, and run again to resume."

    def submit(count: int) -> None:
        for job in islice(waiting, count):
            running[executor.submit(_on_worker, code, job.function, job.load(job.name), job.shared)] = job

    # A few ahead, so that memory does not grow with the study.
    submit(2 * sum(client.nthreads().values()) or 1)
    while running:
        done, _ = wait(running, timeout=_POLL_S, return_when=FIRST_COMPLETED)
        if not done:
            _await_worker(client, lost)
        for future in done:
            job = running.pop(future)
            try:
                save_part(job.path, future.result())
            except KilledWorker as error:
                raise InputError(
                    f"Workers keep dying on {job.name}; they may need more memory. Run again to resume."
                ) from error
            except CancelledError as error:
                raise InputError("The dask scheduler dropped the work. Run again to resume.") from error
            submit(1)
            yield


@contextmanager
def runner(scheduler: str | None, code: str) -> Iterator[Runner]:
    """Something to give jobs to. A scheduler is reached at once, and its workers must run this `code`."""
    if scheduler is None:
        yield _locally
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "A scheduler needs dask.distributed: install dolphinlab with its [cluster] extra."
        ) from error
    try:
        client = Client(scheduler, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No dask scheduler answers at {scheduler}. Start one with `dask scheduler`."
        ) from error
    with client:
        _await_worker(client, f"The scheduler at {scheduler} has no workers. Start some with `dask worker`.")
        try:
            client.run(_require_code, code)
        except OSError:  # the connection, which says nothing about the code
            raise
        except Exception as error:  # dask gives a bare Exception if a worker lacks even this function
            raise _other_code() from error
        yield lambda jobs: _on_cluster(client, code, jobs)


def finish(jobs: Iterable[Job], run: Runner, label: str) -> None:
    """Do the jobs whose results are not yet on disk."""
    left = list({job.path: job for job in jobs if not job.path.exists()}.values())
    for _ in progress(run(left), label, len(left)):
        pass
