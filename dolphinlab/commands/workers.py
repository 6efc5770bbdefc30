"""Running per-file work on this machine's cores or on a dask cluster, and keeping what is finished."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from dolphinlab import discovery
from dolphinlab.discovery.survey import quietly
from dolphinlab.errors import InputError
from dolphinlab.files.repertoires import save
from dolphinlab.files.results import digest
from dolphinlab.progress import progress
from dolphinlab.threads import in_threads

CONNECT_S = 5
WORKERS_S = 20


@dataclass(frozen=True)
class Job:
    """`function(load(name), shared)`, whose result is kept at `path`. The input is loaded when needed."""

    path: Path
    function: Callable[..., Any]
    load: Callable[[str], Any]
    name: str
    shared: Any
    long: bool  # enough work to spread over the cores by itself


Runner = Callable[[list[Job]], Iterable[Any]]


@cache
def _method() -> list[str]:
    """The code itself, since it can change between two runs while the version number does not."""
    return [digest(path) for path in sorted(Path(discovery.__file__).parent.glob("*.py"))]


def fingerprint(*parts: Any) -> str:
    """A file name that changes with anything that the work depends on."""
    return hashlib.sha256(json.dumps([_method(), *parts]).encode()).hexdigest()[:32]


def _locally(jobs: list[Job]) -> Iterator[None]:
    def run(job: Job) -> None:
        save(
            job.path, job.function(job.load(job.name), job.shared, progress=progress if job.long else quietly)
        )

    yield from in_threads(run, [job for job in jobs if not job.long])
    yield from map(run, [job for job in jobs if job.long])


def _on_cluster(client: Any, jobs: list[Job]) -> Iterator[None]:
    from distributed import KilledWorker, as_completed

    waiting, running, paths = iter(jobs), as_completed(loop=client.loop), {}

    def submit(count: int) -> None:
        for job in islice(waiting, count):
            future = client.submit(job.function, job.load(job.name), job.shared, pure=False)
            paths[future.key] = job.path
            running.add(future)

    submit(
        2 * sum(client.nthreads().values()) or 1
    )  # a few ahead, so that memory does not grow with the study
    for future in running:
        try:
            save(paths.pop(future.key), future.result())
        except KilledWorker as error:
            raise InputError(
                "Workers keep dying on one file; they may need more memory. Run again to resume."
            ) from error
        submit(1)
        yield


@contextmanager
def runner(scheduler: str | None) -> Iterator[Runner]:
    """Something to give jobs to. A scheduler is reached at once, before any work is done."""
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
        try:
            client.wait_for_workers(1, timeout=WORKERS_S)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler at {scheduler} has no workers. Start some with `dask worker`."
            ) from error
        yield lambda jobs: _on_cluster(client, jobs)


def finish(jobs: Iterable[Job], run: Runner, label: str) -> None:
    """Do the jobs whose results are not yet on disk."""
    left = list({job.path: job for job in jobs if not job.path.exists()}.values())
    for _ in progress(run(left), label, len(left)):
        pass
