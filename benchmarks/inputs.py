"""Processor time and memory of reading input at its usual size and at ten times that, and of refusing too much."""

import argparse
import json
import multiprocessing
import os
import resource
import struct
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from objrec_ros import limits
from objrec_ros.errors import InputError
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.mesh_files import Cloud, read_cloud, read_mesh
from objrec_ros.geometry.scans import CloudCamera
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.library.store import Library
from objrec_ros.recognizer import Recognizer
from objrec_ros.sensors.bags import Bag
from objrec_ros.sensors.files import picture_frame
from objrec_ros.sensors.recording import write_frames
from objrec_ros.sensors.replay import Replay
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import depth_view
from objrec_ros.simulation.scenes import VGA, table_scene
from objrec_ros.simulation.solids import lathe

Job = Callable[[], object]


def _view(factor: int) -> View:
    rng, camera = np.random.default_rng(0), VGA.resized(round(640 * factor**0.5), round(480 * factor**0.5))
    return depth_view(table_scene(list(demo_parts().values()), rng, camera=camera), rng)


def _points(view: View) -> np.ndarray:
    return (view.camera.pixel_rays() * view.pixels[..., None]).astype(np.float32)


def _replayed(folder: Path, view: View, count: int) -> Job:
    write_frames(folder / "bag", (Frame(view, stamp_ns=(index + 1) * 10**8) for index in range(count)))

    def job() -> object:
        with Bag(folder / "bag") as bag:
            return sum(1 for _ in Replay(bag, ["depth"], Settings()))

    return job


def bag_of_20_frames_of_vga(folder: Path, factor: int) -> Job:
    """Ten times the pixels."""
    return _replayed(folder, _view(factor), 20)


def bag_of_50_frames(folder: Path, factor: int) -> Job:
    return _replayed(folder, _view(1), 50 * factor)


def detection_in_vga(folder: Path, factor: int) -> Job:
    recognizer = Recognizer([learn(KnownObject("bracket", demo_parts()["bracket"]), ["spin"])])
    frame = Frame(_view(factor))
    return lambda: recognizer.detect(frame)


def organised_cloud_of_300k(folder: Path, factor: int) -> Job:
    cloud = Cloud(_points(_view(factor)))
    return lambda: CloudCamera().depth_image(cloud)


def unorganised_cloud_of_300k(folder: Path, factor: int) -> Job:
    cloud = Cloud(_points(_view(factor)).reshape(-1, 3))
    return lambda: CloudCamera().depth_image(cloud)


def moved_cloud_of_300k(folder: Path, factor: int) -> Job:
    view = _view(factor)
    cloud = Cloud(_points(view)[view.pixels > 0] + (2.0, 1.0, -1.0))
    return lambda: CloudCamera().depth_image(cloud)


def _stl(folder: Path, factor: int) -> Path:
    heights = np.linspace(0, 0.1, 200 * factor)
    mesh = lathe(np.c_[0.03 + 0.01 * np.sin(90 * heights), heights], 500)
    facets = np.zeros(len(mesh.triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    facets["corners"] = mesh.vertices[mesh.triangles]
    (folder / "part.stl").write_bytes(bytes(80) + struct.pack("<I", len(facets)) + facets.tobytes())
    return folder / "part.stl"


def learning_an_stl_of_200k_triangles(folder: Path, factor: int) -> Job:
    path = _stl(folder, factor)
    return lambda: learn(KnownObject("part", read_mesh(path)), ["spin"])


def library_of_8_objects(folder: Path, factor: int) -> Job:
    known = learn(KnownObject("bracket", demo_parts()["bracket"]), ["spin"])
    for index in range(8 * factor):
        Library(folder).save(KnownObject(f"part_{index}", known.mesh, parts=known.parts))
    return Library(folder).load_all


def _megabytes(name: str) -> float:
    (line,) = (each for each in Path("/proc/self/status").read_text().splitlines() if each.startswith(name))
    return int(line.split()[1]) / 1024


def _measured(case: Callable[[Path, int], Job], factor: int) -> dict[str, float]:
    """The memory is the process's peak during the job, with what it had before."""
    with tempfile.TemporaryDirectory() as folder:
        job = case(Path(folder), factor)
        if case is not learning_an_stl_of_200k_triangles:
            job()  # loads the compiled code
        Path("/proc/self/clear_refs").write_text("5")
        before, began = _megabytes("VmRSS"), time.process_time()
        job()
        seconds = round(time.process_time() - began, 3)
        return {"cpu_seconds": seconds, "mb_before": round(before), "mb_peak": round(_megabytes("VmHWM"))}


def _write_too_much(folder: Path) -> None:
    """Files that promise far too much, and two that have no header and so really hold it."""
    part = {"attributes": {"POSITION": 0}}
    gltf = {"accessors": [{"count": 3 * 10**5}], "meshes": [{"primitives": [part]}], "nodes": [{"mesh": 0}] * 1000}
    contents = {
        "image.pgm": b"P5 60000 60000 255 ",
        "cloud.pcd": b"VERSION 0.7\nWIDTH 2000000000\nHEIGHT 1\nPOINTS 2000000000\nDATA binary\n",
        "mesh.ply": b"ply\nformat ascii 1.0\nelement vertex 9\nelement face 2000000000\nend_header\n",
        "mesh.off": b"OFF\n9 2000000000 0\n",
        "mesh.gltf": json.dumps(gltf).encode(),
        "binary.stl": bytes(80) + struct.pack("<I", limits.TRIANGLES + 1),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    os.truncate(folder / "binary.stl", 84 + 50 * (limits.TRIANGLES + 1))
    facet = b"facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
    for name, triangle in {"mesh.obj": b"f 1000001 1000002 1000003\n", "text.stl": facet}.items():
        with (folder / name).open("wb") as stream:
            stream.writelines([triangle * 1000] * (limits.TRIANGLES // 1000 + 1))


def _refusals() -> dict[str, float]:
    """Each is read with 100 MB to spare, and all within 20 s."""
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        _write_too_much(Path(folder))
        resource.setrlimit(resource.RLIMIT_AS, (int(_megabytes("VmSize") + 100) << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20,) * 2)
        for file in sorted(Path(folder).iterdir()):
            began = time.process_time()
            try:
                {".pgm": picture_frame, ".pcd": read_cloud}.get(file.suffix, read_mesh)(file)
            except InputError as error:
                if "limit" not in str(error):
                    raise
            else:
                raise AssertionError(f"{file.name} was not refused")
            seconds[file.name] = round(time.process_time() - began, 4)
    return seconds


def main() -> None:
    cases = (
        bag_of_20_frames_of_vga,
        bag_of_50_frames,
        detection_in_vga,
        organised_cloud_of_300k,
        unorganised_cloud_of_300k,
        moved_cloud_of_300k,
        learning_an_stl_of_200k_triangles,
        library_of_8_objects,
    )
    named = {case.__name__: case for case in cases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=named, default=list(named), help="none for the refusals alone")
    chosen = parser.parse_args().cases
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for case in map(named.__getitem__, chosen):
            figures = {f"x{factor}": pool.apply(_measured, (case, factor)) for factor in (1, 10)}
            print(json.dumps({"case": case.__name__} | figures), flush=True)
        print(json.dumps({"case": "cpu_seconds_to_refuse"} | pool.apply(_refusals)))


if __name__ == "__main__":
    main()
