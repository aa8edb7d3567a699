"""The libraries that `speed` runs with: learned on every core, and kept until a part's recipe changes."""

import multiprocessing
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from objrec_ros.cli.terminal import progress_bar
from objrec_ros.compiled import THREADS, on_this_thread, prepare_process
from objrec_ros.learning import parts_of, teach
from objrec_ros.library.known import KnownObject
from objrec_ros.library.store import Library


def learn_all(objects: Sequence[KnownObject], methods: Sequence[str], store: Library) -> None:
    """Much of learning holds the GIL, so each core gets a process. Only what the store lacks is learned."""
    spawning = multiprocessing.get_context("spawn")
    with (
        ProcessPoolExecutor(THREADS, spawning, prepare_process) as pool,
        progress_bar(f"learning for {', '.join(methods)}", len(objects)) as progress,
    ):
        for done, _ in enumerate(pool.map(partial(_teach, store, methods), objects), 1):
            progress(done)


def _teach(store: Library, methods: Sequence[str], given: KnownObject) -> None:
    with on_this_thread():
        teach(store, given, methods, replacing=True)


def loaded(names: Iterable[str], method: str, store: Library) -> list[KnownObject]:
    """As a user of this one method would have them."""
    return [store.load(name, parts_of([method])) for name in names]
