"""Using every core. Kernels release the interpreter lock, so threads do for all but the smallest tasks."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import TypeVar

import joblib
import numba
import scipy.linalg  # noqa: F401 (loads the BLAS that kernels call, so that the controller sees it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
_MOST = 6  # each thread holds a block of audio, so this bounds the memory on any machine
_NAME = "dolphinlab"
_WORTH_PROCESSES = 2000  # small tasks, which make up for the seconds that processes take to start
_BATCH = 200
_controller = cache(ThreadpoolController)
_cores = cache(joblib.cpu_count)  # unlike numba, it knows a container's quota


def thread_count() -> int:
    """How many threads `in_threads` uses. NUMBA_NUM_THREADS limits it."""
    return min(numba.config.NUMBA_NUM_THREADS, _cores(), _MOST)  # type: ignore[attr-defined]


def in_threads(
    function: Callable[[T], R], items: Iterable[T], *, ahead: int = 2, stop: threading.Event | None = None
) -> Iterator[R]:
    """`map` on the cores, in order. Each thread runs only `ahead` items before the reader, to bound memory.

    After an error or Ctrl-C, the calls under way are waited for. `stop` is then set, for long ones.
    """
    # Within a worker the cores are already in use, and a lone item may spread its own work over them.
    if threading.current_thread().name.startswith(_NAME) or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, items)
        return
    threads = thread_count()
    waiting: deque[Future[R]] = deque()
    with _controller().limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(threads, _NAME)
        try:
            for item in items:
                waiting.append(pool.submit(function, item))
                if len(waiting) > ahead * threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            if stop:
                stop.set()
            pool.shutdown()


def _on_one_core(function: Callable[[T], R], items: list[T]) -> list[R]:
    with _controller().limit(limits=1, user_api="blas"), ThreadPoolExecutor(1, _NAME) as pool:
        return pool.submit(lambda: list(map(function, items))).result()


def in_processes(function: Callable[[T], R], items: Iterable[T], count: int) -> Iterator[R]:
    """`in_threads` for `count` tasks of milliseconds. Those are mostly Python, in which threads take turns.

    The function, the items and the results are pickled, and paths among them must be absolute.
    """
    if count < _WORTH_PROCESSES or thread_count() == 1:
        yield from in_threads(function, items)
        return
    left = iter(items)
    batches = iter(lambda: list(islice(left, _BATCH)), [])
    parallel = joblib.Parallel(thread_count(), return_as="generator", batch_size=1, max_nbytes=None)
    for results in parallel(joblib.delayed(_on_one_core)(function, batch) for batch in batches):
        yield from results
