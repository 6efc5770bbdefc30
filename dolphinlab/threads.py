"""Using every core. Kernels release the interpreter lock, so plain threads are enough."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import joblib
import numba
import scipy.linalg  # noqa: F401 (loads the BLAS that kernels call, so that the controller sees it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
_MOST = 6  # each thread holds a block of audio, so this bounds the memory on any machine
_NAME = "dolphinlab"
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
