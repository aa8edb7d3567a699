"""Time, recall and memory of each method through each interface, beside its peers, as a Markdown table.

Without --sizes and --objects, simulated scenes run at 320x240 with 1 object, at 640x480 with 8 and with 50, and at
1920x1080 with 8. With either, every size runs with every library. Most of a first run goes into learning the 50 objects
for sps and boundary, which are then kept; `--objects 8` is a quick look.

A BOP folder serves spin and sps. It serves boundary too if it has rectified grey views in left/, right/ and top/ beside
depth/, from the depth camera's place and 80 mm to its right and above it.

ms a frame  the median wall time. api: `Recognizer.detect`. cli: `objrec detect` on a bag, from one line to the next.
            node: from publishing a frame to hearing its result over DDS on loopback, with tracking off.
CPU ms      the same in CPU time, over all threads; for the API and the peers
Speed-up    each peer's time, in the order of their rows, divided by this one
Recall      of the library's objects that are at least 10% visible. No point of a right pose is off by 0.2 diameters, up
            to symmetry; a right box overlaps the true one by half.
Wrong       all other reports, in all frames. An object that is in view but not labelled counts as wrong.
Peak MB     resident memory of the process; for the API and the peers it holds all the frames too
Process s   a warm `objrec detect` on a bag of one frame, from start to exit

Peers are told which objects a frame holds and how far away they are, so a large library costs them nothing.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import islice, product
from pathlib import Path

import numpy as np

from benchmarks import speed_runs
from benchmarks.peers import PEERS, Sgbm
from benchmarks.speed_cases import EXTRA, Bop, Cards, Shot, Size, Source, Tables, tally
from benchmarks.speed_libraries import learn_all, loaded
from benchmarks.speed_runs import INTERFACES, Run
from objrec_ros.errors import InputError
from objrec_ros.library.known import KnownObject
from objrec_ros.library.store import Library
from objrec_ros.methods import METHODS

HEADINGS = (
    "Method",
    "Through",
    "Image",
    "Objects",
    "ms a frame",
    "CPU ms",
    "Speed-up",
    "Recall",
    "Wrong",
    "Peak MB",
    "Process s",
)
Case = tuple[Size | None, int]  # the picture's size and the library's
USUAL: list[Case] = [((320, 240), 1), ((640, 480), 8), ((640, 480), 50), ((1920, 1080), 8)]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def size(text: str) -> Size:
    width, height = map(positive, text.split("x"))
    return width, height


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--methods", nargs="+", choices=METHODS, help="default: all that the frames serve")
    add("--interfaces", nargs="+", choices=INTERFACES, help="default: all; node needs ROS")
    add("--sizes", nargs="+", type=size, metavar="WxH", help="a BOP folder's frames are resampled to these")
    add("--objects", nargs="+", type=positive, metavar="N", help="sizes of the library")
    add("--frames", type=positive, default=3, metavar="N", help="the most frames of each case (default: 3)")
    add("--bop", type=Path, metavar="DIR", help="a BOP folder to use in place of simulated scenes")
    add("--extra-meshes", action="extend", nargs="+", type=Path, default=[], metavar="DIR", help="in mm, for --bop")
    add("--no-peers", action="store_true")
    add("--learn-only", action="store_true", help="fill the cache, and time nothing")
    kept = Path(__file__).parents[1] / ".dev" / "bench"
    add("--cache", type=Path, default=kept, metavar="DIR", help="keeps learned objects (default: .dev/bench)")
    options = parser.parse_args()
    if options.extra_meshes and not options.bop:
        parser.error("--extra-meshes needs --bop; a simulated library grows by random shapes")
    if "node" in (options.interfaces or ()) and not find_spec("rclpy"):
        parser.error("node needs ROS: run this as `./dev bench`")
    options.interfaces = options.interfaces or [name for name in INTERFACES if name != "node" or find_spec("rclpy")]
    return options


def cases(options: argparse.Namespace, bop: Bop | None) -> list[Case]:
    if not (bop or options.sizes or options.objects):
        return USUAL
    counts = options.objects or (sorted({len(bop.labelled), bop.most_objects}) if bop else [8])
    if bop and max(counts) > bop.most_objects:
        raise InputError(f"there are only {bop.most_objects} meshes: name more with --extra-meshes")
    return list(product(options.sizes or [None], counts))


def sources(methods: Sequence[str] | None, bop: Bop | None) -> dict[str, Source]:
    """By method."""
    tables, cards = Tables(), Cards()
    by_sense = {"depth": tables, "edges": tables, "image": cards}
    if bop:
        by_sense = dict.fromkeys(["depth", "edges"] if bop.has_rig else ["depth"], bop)
    served = {name: by_sense[method.sense] for name, method in METHODS.items() if method.sense in by_sense}
    if unserved := set(methods or ()) - set(served):
        raise InputError(f"this BOP folder serves {', '.join(served)}, and not {', '.join(sorted(unserved))}")
    return {name: served[name] for name in methods or served}


def cells(run: Run, peers: Sequence[Run], shots: Sequence[Shot], objects: dict[str, KnownObject]) -> list[str]:
    seconds, recall, wrong = np.median(run.seconds), "", ""
    if run.answers is not None:
        hits, targets, names = tally(shots, run.answers, objects)
        extras = sum(name.startswith(EXTRA) for name in names)
        recall = f"{hits / targets:.2f} ({hits}/{targets})" if targets else ""
        wrong = f"{len(names)} ({extras} of extra meshes)" if extras else str(len(names))
    ratios = ", ".join(f"{np.median(peer.seconds) / seconds:.2f}" for peer in peers)
    whole = "" if run.whole_process is None else f"{run.whole_process:.2f}"
    cpu = "" if run.cpu_seconds is None else f"{1000 * np.median(run.cpu_seconds):.1f}"
    return [f"{1000 * seconds:.1f}", cpu, ratios, recall, wrong, f"{run.megabytes:.0f}", whole]


def fill_cache(folder: Path, by_method: dict[str, Source], most: int) -> dict[Source, list[str]]:
    """The names of each source's objects, in its own order."""
    names = {}
    for source in dict.fromkeys(by_method.values()):
        objects = list(islice(source.objects(), most))
        learn_all(objects, [name for name in by_method if by_method[name] is source], Library(folder / source.name))
        names[source] = [known.name for known in objects]
    return names


def rows(
    options: argparse.Namespace, by_method: dict[str, Source], chosen: Sequence[Case], names: dict[Source, list[str]]
) -> Iterator[list[str]]:
    peer_runs: dict[tuple, list[Run]] = {}
    reconstructed: set[Size | None] = set()

    @cache
    def filmed(source: Source, sense: str, size: Size | None) -> list[Shot]:
        return list(source.shots(sense, size, options.frames))

    for method, source in by_method.items():
        sense, everything = METHODS[method].sense, loaded(names[source], method, Library(options.cache / source.name))
        for size, count in chosen:
            shots, objects = filmed(source, sense, size), {known.name: known for known in everything[:count]}
            frames, hints = [shot.frame for shot in shots], [shot.hint(objects) for shot in shots]
            kinds = () if options.no_peers or not any(hint.names for hint in hints) else PEERS[sense]
            if (task := (sense, size, *(tuple(hint.names) for hint in hints))) not in peer_runs:
                peer_runs[task] = [speed_runs.peer(kind, everything, frames, hints) for kind in kinds]
            peers, camera = peer_runs[task], (frames[0].depth or frames[0].images[0]).camera
            case = f"{camera.width}x{camera.height}", str(count)
            with tempfile.TemporaryDirectory() as folder:
                for known in objects.values():
                    Library(folder).save(known)
                for name in options.interfaces:
                    run = INTERFACES[name](Path(folder), method, frames)
                    yield [method, name, *case, *cells(run, peers, shots, objects)]
            for kind, run in zip(kinds, peers, strict=True):
                yield [kind.title, "peer", *case, *cells(run, (), shots, objects)]
            if sense == "edges" and "api" in options.interfaces and size not in reconstructed:
                reconstructed.add(size)
                dense = [] if options.no_peers else [speed_runs.peer(Sgbm, [], frames, hints)]
                yield [
                    "3-D boundaries only",
                    "api",
                    case[0],
                    "",
                    *cells(speed_runs.boundaries(frames), dense, shots, {}),
                ]
                yield from ([Sgbm.title, "peer", case[0], "", *cells(run, (), shots, {})] for run in dense)


def show(row: Sequence[str]) -> None:
    print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    options = parsed()
    bop = options.bop and Bop(options.bop, options.extra_meshes)
    by_method, chosen = sources(options.methods, bop), cases(options, bop)
    print(f"Objects are learned once, which is slow, and kept in {options.cache}", file=sys.stderr)
    names = fill_cache(options.cache, by_method, max(count for _, count in chosen))
    if not options.learn_only:
        show(HEADINGS)
        show(["---"] * 2 + ["---:"] * (len(HEADINGS) - 2))
        for row in rows(options, by_method, chosen, names):
            show(row)


if __name__ == "__main__":
    main()
