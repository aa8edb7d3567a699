"""Compiled inner loops, and the threads that share them out."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numpy as np
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Answer = TypeVar("Answer")

THREADS = min(os.cpu_count() or 1, 8)
_alone = ContextVar("alone", default=False)


def _reserve_heap() -> None:
    """Spare this thread from paging in a frame's arrays anew."""
    np.empty(30 * 2**20, np.uint8)  # once glibc has freed a block this large, it keeps smaller ones on the heap
    np.empty(29 * 2**20, np.uint8)  # for which NumPy now asks huge pages


def _start_worker() -> None:
    _alone.set(True)  # one that waited for the pool could wait for itself
    _reserve_heap()


_pool = ThreadPoolExecutor(THREADS, "objrec", _start_worker)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and cache on disk. Infinities and NaN keep their meaning."""
    return _compile(function)


def lean_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that makes no array, and so need not count references: that costs more than a small kernel's work."""
    return _compile(function, _nrt=False)


def _compile(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    relaxed = {"contract", "reassoc", "arcp", "nsz", "afn"}
    return numba.njit(cache=True, nogil=True, fastmath=relaxed, error_model="numpy", **options)(function)


def prepare_process() -> None:
    """Make the process quick at a stream of frames."""
    # After each small product, BLAS's own threads would spin on the cores that the kernels need.
    threadpool_limits(1, "blas")
    _reserve_heap()


@contextmanager
def on_this_thread() -> Iterator[None]:
    """Within this, work is not shared out, so it never queues behind another thread's."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def in_parallel(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    return list((map if _alone.get() else _pool.map)(function, items))


def in_slices(function: Callable[[slice], Answer], count: int, least: int = 1) -> list[Answer]:
    """Cover `range(count)` with a slice a thread, each of `least` items or more; a single slice runs right here."""
    pieces = max(1, min(1 if _alone.get() else THREADS, count // least))
    slices = [slice(*ends) for ends in pairwise(count * piece // pieces for piece in range(pieces + 1))]
    return in_parallel(function, slices) if pieces > 1 else [function(slices[0])]
