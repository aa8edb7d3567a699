"""The slow steps of training, each kept on disk. Delete a step's folder after a change to what it runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from typing import TypeVar

import numpy as np
from joblib import Memory
from rich.progress import track

from objrec_ros.compiled import on_this_thread, prepare_process
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from training.cases import Case, make_cases
from training.examples import Examples, Finalists, finalists, stage_examples
from training.shapes import make_shape

Answer = TypeVar("Answer")

SHAPES = 600
_on_disk = Memory(".dev/training", verbose=0).cache


def prepare(step: Callable[[int], object], seeds: Sequence[int], description: str) -> None:
    """Run a step on every core, in new processes, which read the weights as they are now."""
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=prepare_process) as pool:
        for _ in track(pool.map(partial(_run, step), seeds), description, len(seeds)):
            pass


def learned_shape(seed: int) -> KnownObject:
    return learn(KnownObject("shape", make_shape(seed)), ["spin"])


def ranked(seed: int) -> list[Examples]:
    return [stage_examples(_library(case), case) for case in _cases(seed)]


def searched(seed: int) -> list[Finalists]:
    rng = np.random.default_rng([1, seed])
    return [found for case in _cases(seed) if (found := finalists(_library(case), case, rng))]


def stored(step: Callable[[int], Answer], seed: int) -> Answer:
    return _on_disk(step)(seed)


def _run(step: Callable[[int], object], seed: int) -> None:
    with on_this_thread():
        stored(step, seed)


@cache
def _shapes() -> list[KnownObject]:
    return [stored(learned_shape, seed) for seed in range(SHAPES)]


def _cases(seed: int) -> list[Case]:
    return make_cases([known.model for known in _shapes()], seed)


def _library(case: Case) -> list[KnownObject]:
    return [_shapes()[shape] for shape in case.library]
