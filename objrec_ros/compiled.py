"""Compiled inner loops, and the threads that share them out."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Answer = TypeVar("Answer")

THREADS = min(os.cpu_count() or 1, 8)
_pool = ThreadPoolExecutor(THREADS, thread_name_prefix="objrec")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and cache on disk. Infinities and NaN keep their meaning."""
    relaxed = {"contract", "reassoc", "arcp", "nsz", "afn"}
    return numba.njit(cache=True, nogil=True, fastmath=relaxed, error_model="numpy")(function)


def in_parallel(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """Map over the shared threads. `function` must not call this again: it would wait for its own thread."""
    return list(_pool.map(function, items))


def in_slices(function: Callable[[slice], Answer], count: int, least: int = 1) -> list[Answer]:
    """Cover `range(count)` with a slice a thread, each of `least` items or more; a single slice runs right here."""
    pieces = max(1, min(THREADS, count // least))
    slices = [slice(*ends) for ends in pairwise(count * piece // pieces for piece in range(pieces + 1))]
    return in_parallel(function, slices) if pieces > 1 else [function(slices[0])]
