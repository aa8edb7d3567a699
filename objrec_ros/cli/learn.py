"""`objrec learn`, `objrec list` and `objrec forget`."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from objrec_ros.cli import options
from objrec_ros.cli.terminal import print_table, printable, progress_bar, tell
from objrec_ros.errors import InputError
from objrec_ros.methods import METHODS

if TYPE_CHECKING:
    from objrec_ros.library.known import KnownObject

_PICTURE_METHOD = "rbf"


def learn(
    sources: Annotated[
        list[Path] | None, Argument(help="Meshes, scans, or folders of pictures. None: what the library has.")
    ] = None,
    library: options.LibraryOption = None,
    method: options.MethodOption = None,
    name: Annotated[str | None, Option(help="The object's name, in place of its file's or folder's.")] = None,
    overrides: Annotated[Path | None, Option(metavar="FILE", help="Your own symmetry and grasps, as YAML.")] = None,
    replace: Annotated[bool, Option("--replace", help="Drop the mesh or pictures that the name had.")] = False,
    params: options.ParamsOption = None,
    assignments: options.SetOption = None,
    units: options.UnitsOption = None,
    viewpoint: options.ViewpointOption = None,
) -> None:
    """Add objects to a library, or learn those that it has for another method."""
    from objrec_ros import learning
    from objrec_ros.library.known import KnownObject
    from objrec_ros.library.store import Library, object_name

    configuration = options.Configuration(params, method, assignments)
    store, settings = Library(configuration.library(library)), configuration.settings
    jobs: list[tuple[str, Path | None]]
    if sources:
        jobs = [(object_name(name or (path.resolve().name if path.is_dir() else path.stem)), path) for path in sources]
        _check_distinct(jobs)
    else:
        jobs = [(each, None) for each in ([name] if name else [known.name for known in store.load_all(parts=())])]
    if overrides and len({each for each, _ in jobs}) > 1:
        raise InputError("--overrides is for one object: give one mesh, or --name")
    own, failed, learned = {}, 0, 0
    if overrides:
        from objrec_ros.overrides import read_overrides

        own = read_overrides(overrides)
    for title, path in jobs:
        began = time.perf_counter()
        try:
            if path and not any(METHODS[each].source == "pictures" for each in settings.method):
                _check_holds_no_meshes(path)
            known = _read(title, path, units, viewpoint) if path else store.load(title)
            methods = [each for each in settings.method if learning.has_source(known, each)]
            if not configuration.method_is_given:
                methods = learning.learned_methods(known) or methods or [_PICTURE_METHOD]
            if not methods and path:
                wanted = "a mesh or a scan" if METHODS[settings.method[0]].source == "mesh" else "a folder of pictures"
                raise InputError(f"{path}: {settings.method[0]} learns from {wanted}")
            if not methods:
                continue
            given = KnownObject(title, known.mesh, known.pictures, own) if path else KnownObject(title, overrides=own)
            with progress_bar(title, 1.0) as progress:
                known = learning.teach(store, given, methods, settings, progress, replace)
        except InputError as error:  # the other objects are still worth learning
            tell(f"error: {error}")
            failed += 1
            continue
        learned += 1
        print(f"{title}: {_sources(known)}; {', '.join(methods)} in {time.perf_counter() - began:.1f} s", flush=True)
    if failed:
        raise Exit(1)
    if not learned:
        raise InputError(f"{store.path} has nothing that {', '.join(settings.method)} learns from: name the sources")


def _check_distinct(jobs: list[tuple[str, Any]]) -> None:
    """A mesh and a folder of pictures may share a name."""
    seen: dict[tuple[str, bool], Path] = {}
    for name, path in jobs:
        if (other := seen.setdefault((name, path.is_dir()), path)) != path:
            raise InputError(f"{other} and {path} would both be named {name}: learn them one by one, with --name")


def _check_holds_no_meshes(path: Path) -> None:
    """The pictures in a folder of meshes are their textures, unless they have boxes."""
    from objrec_ros.geometry.mesh_files import MESH_SUFFIXES

    suffixes = sorted({file.suffix for file in path.glob("*")})
    meshes = [f"{path}/*{suffix}" for suffix in suffixes if suffix.lower() in (*MESH_SUFFIXES, ".pcd")]
    if meshes and ".csv" not in map(str.lower, suffixes):
        raise InputError(
            f"{path} holds meshes: name them, as {meshes[0]}, or pass --method {_PICTURE_METHOD} for its pictures"
        )


def _read(name: str, path: Path, units: str | None, viewpoint: Any) -> "KnownObject":
    from objrec_ros.library.known import KnownObject

    if path.is_dir():
        from objrec_ros.sample_folders import read_folder

        return KnownObject(name, pictures=read_folder(path))
    from objrec_ros.geometry.mesh_files import read_mesh

    return KnownObject(name, read_mesh(path, units, viewpoint))


def _sources(known: "KnownObject") -> str:
    texts = [f"{len(known.pictures)} pictures"] if known.pictures else []
    if known.mesh is not None:
        size = " x ".join(f"{length * 1000:.0f}" for length in known.mesh.extent)
        texts.insert(0, f"{'one-sided scan' if known.mesh.one_sided else 'mesh'} of {size} mm")
    return ", ".join(texts)


def list_objects(
    library: options.LibraryOption = None, params: options.ParamsOption = None, as_json: options.JsonOption = False
) -> None:
    """Show a library's objects, and the methods that each was learned for."""
    from objrec_ros.learning import learned_methods
    from objrec_ros.library.store import Library

    store, rows, damaged = Library(options.Configuration(params).library(library)), [], False
    if not store.path.is_dir():
        raise InputError(f"{store.path}: there is no such library folder")
    for name in store.names():
        try:
            known = store.load(name)
        except InputError as error:
            tell(f"error: {error}")
            damaged = True
            continue
        rows.append((name, _sources(known), ", ".join(learned_methods(known))))
        if as_json:
            size = None if known.mesh is None else known.mesh.extent.tolist()
            about = {"name": name, "size": size, "pictures": len(known.pictures), "methods": learned_methods(known)}
            print(json.dumps(about))
    if not as_json:
        print_table(("object", "learned from", "methods"), rows)
    if damaged:
        raise Exit(1)


def forget(
    names: Annotated[list[str], Argument(help="Objects, as `objrec list` names them.")],
    library: options.LibraryOption = None,
    params: options.ParamsOption = None,
) -> None:
    """Remove objects from a library."""
    from objrec_ros.library.store import Library

    store = Library(options.Configuration(params).library(library))
    for name in names:
        store.forget(name)
        print(f"{printable(name)}: forgotten")
