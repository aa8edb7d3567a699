"""Renders a cluttered table into a bag, learns its parts, and plays the bag to the real nodes over DDS."""

import argparse
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from cv_bridge import CvBridge
from objrec_ros.msg import ObjectArray
from rich.console import Console
from rich.table import Table
from sensor_msgs.msg import Image

from objrec_ros.messages import numbers
from objrec_ros.nodes.harness import Session, isolate
from objrec_ros.nodes.stage import ROBOT_FRAME, SENSORS, Stage
from objrec_ros.sensors.recording import frame_messages, write_frames
from objrec_ros.settings.nodes import NODE_METHODS
from objrec_ros.simulation.parts import demo_parts

OVERLAID = {"depth": "depth", "stereo": "left", "appearance": "camera"}
FRAMES, PERIOD_NS = 20, 10**8
console = Console()


def run(kind, stage, out):
    node = f"{kind}_node"
    library, bag, picture = out / "library", out / f"{kind}_bag", out / f"{kind}.png"
    console.rule(node)
    console.print(f"Learning {', '.join(stage.names)} into {library}")
    stage.learn(library, NODE_METHODS[node])

    console.print(f"Rendering {bag}")
    frames = [stage.frame(*SENSORS[kind]) for _ in range(2)]
    shutil.rmtree(bag, ignore_errors=True)
    write_frames(bag, (replace(frames[k % 2], stamp_ns=10**9 + k * PERIOD_NS) for k in range(FRAMES)))

    console.print(f"Playing it to {node} (the first start compiles, and takes longer)")
    with Session() as session:
        session.start(node, {"library": library, "target_frame": ROBOT_FRAME, "use_sim_time": True})
        session.start("visualizer_node", {"stream": OVERLAID[kind]})
        arrays, overlays = session.listen(ObjectArray, "objects"), session.listen(Image, "overlay", 1)
        session.play(bag, [topic for topic in frame_messages(frames[0]) if not topic.startswith("/tf")], "--loop")
        session.until(lambda: len(arrays) >= 10 and overlays)
    cv2.imwrite(str(picture), CvBridge().imgmsg_to_cv2(overlays[-1]))
    console.print(comparison(stage, arrays[-1]))
    console.print(f"Picture: {picture}")
    return bool(arrays[-1].objects)


def comparison(stage, array):
    def millimetres(position):
        return " ".join(str(round(1000 * each)) for each in position)

    headings = "object", "true x y z", "published x y z", "error", "score", "grasps"
    table = Table(*headings, title=f"Millimetres in {array.header.frame_id}")
    for name, true in zip(stage.names, stage.truth(array.header.frame_id), strict=True):
        matches = [found for found in array.objects if found.name == name]
        for found in matches:
            distance, angle = stage.error(found, array.header.frame_id)
            error = f"{1000 * distance:.1f} mm {np.degrees(angle):.1f}°"
            error = error if found.pose_kind == found.POSE_OF_MESH else "(centre only)"
            published = millimetres(numbers(found.pose.pose.position))
            table.add_row(
                name, millimetres(true[:3, 3]), published, error, f"{found.score:.2f}", str(len(found.grasps))
            )
        if not matches:
            table.add_row(name, millimetres(true[:3, 3]), "not found")
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", nargs="*", help=f"any of {', '.join(SENSORS)}; all by default")
    parser.add_argument("--out", type=Path, required=True, help="folder for the library, the bags and the pictures")
    options = parser.parse_args()
    if unknown := set(options.nodes) - SENSORS.keys():
        parser.error(f"there is no node {', '.join(unknown)}")
    isolate()
    succeeded = [
        run(kind, Stage(list(demo_parts()), clutter=4), options.out.resolve()) for kind in options.nodes or SENSORS
    ]
    sys.exit(0 if all(succeeded) else "A node found nothing.")


if __name__ == "__main__":
    main()
