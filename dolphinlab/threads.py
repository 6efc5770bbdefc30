"""Using every core. Kernels release the interpreter lock, so plain threads are enough."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numba
import scipy.linalg  # noqa: F401 (loads the BLAS that kernels call, so that the controller sees it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")
_MOST = 6  # each thread holds a block of audio, so this bounds the memory on any machine
_NAME = "dolphinlab"
_controller = cache(ThreadpoolController)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on the cores (see NUMBA_NUM_THREADS), in order, running only a little ahead of its reader."""
    # Within a worker the cores are already in use, and a lone item may spread its own work over them.
    if threading.current_thread().name.startswith(_NAME) or (isinstance(items, Sized) and len(items) < 2):
        yield from map(function, items)
        return
    cores = min(numba.config.NUMBA_NUM_THREADS, _MOST)  # type: ignore[attr-defined]
    waiting: deque[Future[R]] = deque()
    with _controller().limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(cores, _NAME)
        try:
            for item in items:
                waiting.append(pool.submit(function, item))
                if len(waiting) > 2 * cores:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
