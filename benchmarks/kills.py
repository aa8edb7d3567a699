"""Kills real `objrec learn` processes, two at once on one library, and checks what they leave."""

import argparse
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import open3d

from objrec_ros.learning import outdated_parts
from objrec_ros.library.store import Library
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import demo_parts


def learning(mesh: Path, library: Library) -> subprocess.Popen[bytes]:
    arguments = ["learn", str(mesh), "--library", str(library.path), "--name", "part", "--replace"]
    return subprocess.Popen([sys.executable, "-m", "objrec_ros.cli", *arguments], stdout=subprocess.DEVNULL)


def kill_learners(rounds: int, folder: Path) -> None:
    library, rng, outcomes = Library(folder / "library"), np.random.default_rng(0), Counter[str]()
    meshes = {folder / f"{name}.ply": demo_parts()[name] for name in ("bracket", "clamp")}
    for file, mesh in meshes.items():
        arrays = open3d.utility.Vector3dVector(mesh.vertices), open3d.utility.Vector3iVector(mesh.triangles)
        open3d.io.write_triangle_mesh(str(file), open3d.geometry.TriangleMesh(*arrays))
    began = time.monotonic()
    assert learning(next(iter(meshes)), library).wait() == 0
    whole_run, unfinished = time.monotonic() - began, library.path / ".unfinished"
    for number in range(rounds):
        # Writing is too brief to be hit by chance, so every other round waits for it.
        deadline = time.monotonic() + (rng.uniform(0, whole_run) if number % 2 else np.inf)
        unfinished.unlink(missing_ok=True)
        learners = [learning(file, library) for file in meshes]
        while time.monotonic() < deadline and not unfinished.exists() and any(each.poll() is None for each in learners):
            time.sleep(0.0005)
        for each in learners:
            each.kill()
        for each in learners:
            outcomes["had finished" if each.wait() == 0 else "killed" if each.returncode < 0 else "failed"] += 1
        outcomes["writes cut off"] += unfinished.exists()
        (known,) = library.load_all()
        assert known.mesh is not None and not outdated_parts(known, ["spin"], Settings())
        assert any(np.allclose(known.mesh.extent, mesh.extent) for mesh in meshes.values())
        print(f"round {number + 1}: the object is whole; so far {dict(outcomes)}", flush=True)
    assert not outcomes["failed"] and learning(next(iter(meshes)), library).wait() == 0 and not unfinished.exists()
    print("learning works again, and nothing is left over")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    with TemporaryDirectory() as temporary:
        kill_learners(parser.parse_args().rounds, Path(temporary))


if __name__ == "__main__":
    main()
