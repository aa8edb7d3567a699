"""From an object's sources to the parts that the methods need, and into a library."""

import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from importlib import import_module

import numpy as np

from objrec_ros.arrays import Arrays
from objrec_ros.errors import InputError
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.library.store import Library
from objrec_ros.methods import METHODS, PARTS
from objrec_ros.settings import Settings

Progress = Callable[[float], None]

_log = logging.getLogger(__name__)
_DEFAULTS = Settings()


def _unwatched(share: float) -> None:
    pass


def parts_of(methods: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(part for name in methods for part in METHODS[name].parts))


def learned_methods(known: KnownObject) -> list[str]:
    return [name for name, method in METHODS.items() if method.parts[-1] in known.parts]


def has_source(known: KnownObject, method: str) -> bool:
    return known.mesh is not None if METHODS[method].source == "mesh" else bool(known.pictures)


def _recipe(part: str, settings: Settings) -> str:
    """The part's own recipe and those of the parts that it builds on. Nothing builds on the grasps."""
    order = next(method.parts for method in METHODS.values() if part in method.parts)
    used = [earlier for earlier in order[: order.index(part)] if earlier != "grasps"]
    return "; ".join(f"{name} {import_module(PARTS[name]).recipe(settings)}" for name in [*used, part])


def outdated_parts(known: KnownObject, methods: Iterable[str], settings: Settings) -> list[str]:
    return [
        part for part in parts_of(methods) if str(known.parts.get(part, {}).get("recipe")) != _recipe(part, settings)
    ]


def learn(
    known: KnownObject, methods: Collection[str], settings: Settings = _DEFAULTS, progress: Progress = _unwatched
) -> KnownObject:
    """A copy that has every part that the methods need. Parts that are up to date are kept."""
    for method in methods:
        if not has_source(known, method):
            raise InputError(f"{method} learns from {METHODS[method].source}, and {known.name} has none")
    known = replace(known, parts=dict(known.parts))
    outdated = outdated_parts(known, methods, settings)
    for done, part in enumerate(outdated):
        arrays = import_module(PARTS[part]).learn(
            known, settings, lambda share, done=done: progress((done + share) / len(outdated))
        )
        known.parts[part] = {key: np.asarray(each) for key, each in arrays.items()}
        known.parts[part]["recipe"] = np.array(_recipe(part, settings))
    progress(1.0)
    return known


def teach(
    library: Library,
    given: KnownObject,
    methods: Collection[str],
    settings: Settings = _DEFAULTS,
    progress: Progress = _unwatched,
    replacing: bool = False,
) -> KnownObject:
    """Add sources to what the library has under that name, learn, and save.

    Learning takes no lock. If another writer got in first, the work is merged with theirs and only the rest is redone.
    """
    learned = None
    while True:
        known, wanted = _merged(library, given, methods, replacing, learned)
        learned = learn(known, wanted, settings, progress)
        with library.editing() as editor:
            known, wanted = _merged(library, given, methods, replacing, learned)
            if not outdated_parts(known, wanted, settings):
                editor.save(known)
                return known


def refreshed(library: Library, known: KnownObject, methods: Collection[str], settings: Settings) -> KnownObject:
    """Relearn the parts that other settings or another version made, and keep them for the next start if possible."""
    if not (outdated := outdated_parts(known, methods, settings)):
        return known
    _log.warning(f"relearning {known.name} ({', '.join(outdated)}): it was learned with other settings or code")
    known = learn(known, methods, settings)
    try:
        with library.editing() as editor:
            stored = library.load(known.name)
            editor.save(replace(stored, parts=stored.parts | _parts_valid_for(stored, known)))
    except InputError as error:
        _log.warning(f"{error}; {known.name} will be relearned at every start")
    return known


def _merged(
    library: Library, given: KnownObject, methods: Collection[str], replacing: bool, learned: KnownObject | None
) -> tuple[KnownObject, list[str]]:
    """The object as it is to be saved, and the methods to learn: those asked for, and those that lost their parts."""
    stored = library.load(given.name) if given.name in library else KnownObject(given.name)
    new_mesh = given.mesh is not None and stored.mesh is not None and not _same(_mesh(given), _mesh(stored))
    if new_mesh and not replacing:
        raise InputError(f"{library.path} has another mesh named {given.name}: pass --replace, or another --name")
    kept = () if replacing and given.pictures else stored.pictures
    known = KnownObject(
        given.name,
        given.mesh or stored.mesh,
        _joined_pictures(kept, given.pictures),
        ({} if replacing and given.mesh else stored.overrides) | given.overrides,
    )
    known.parts = _parts_valid_for(known, stored)
    lost = [name for name in learned_methods(stored) if not set(METHODS[name].parts) <= set(known.parts)]
    if learned is not None:
        known.parts |= _parts_valid_for(known, learned)
    return known, list(dict.fromkeys([*methods, *lost]))


def _joined_pictures(old: tuple[Picture, ...], new: tuple[Picture, ...]) -> tuple[Picture, ...]:
    """A picture that is given again takes its new boxes."""
    again = {picture.pixels.tobytes() for picture in new}
    return tuple(picture for picture in old if picture.pixels.tobytes() not in again) + new


def _parts_valid_for(known: KnownObject, other: KnownObject) -> dict[str, Arrays]:
    """Those of the other's parts that were learned from the very sources that `known` has."""
    unchanged = {
        "mesh": _same(_mesh(known), _mesh(other)) and _same(known.overrides, other.overrides),
        "pictures": _same(_pictures(known), _pictures(other)),
    }
    valid = parts_of(name for name, method in METHODS.items() if unchanged[method.source])
    return {part: arrays for part, arrays in other.parts.items() if part in valid}


def _mesh(known: KnownObject) -> Arrays:
    return {} if known.mesh is None else {"vertices": known.mesh.vertices, "triangles": known.mesh.triangles}


def _pictures(known: KnownObject) -> Arrays:
    return {f"{index} {picture.box}": picture.pixels for index, picture in enumerate(known.pictures)}


def _same(first: Arrays, second: Arrays) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[key], second[key]) for key in first)
