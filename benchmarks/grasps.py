"""How many parts are offered a grasp, and how many first grasps hold in the true scene.

The check uses nothing from `objrec_ros.grasping`: it moves a gripper through dense samples of the true surfaces.
"""

import json
from collections import Counter

import numpy as np
import open3d

from benchmarks.cases import arguments, cases, match, recognizer_for
from objrec_ros.arrays import Array, Pose
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.settings.arm import GripperSettings
from objrec_ros.simulation.scenes import Scene

POINTS_A_SQUARE_METRE = 500_000


def fault(
    world_from_grasp: Pose, opening: float, target: Mesh, surfaces: Array, gripper: GripperSettings
) -> str | None:
    """What is wrong with a grasp on the table z = 0, among these points of all true surfaces."""
    (width, thickness, length), (palm_x, palm_y, palm_z) = gripper.finger_size, gripper.palm_size
    tip, gap, back = gripper.fingertip, opening / 2, gripper.approach
    solids = [
        ((-width / 2, gap, tip - length - back), (width / 2, gap + thickness, tip)),
        ((-width / 2, -gap - thickness, tip - length - back), (width / 2, -gap, tip)),
        ((-palm_x / 2, -palm_y / 2, tip - length - palm_z - back), (palm_x / 2, palm_y / 2, tip - length)),
    ]
    rotation, origin = world_from_grasp[:3, :3], world_from_grasp[:3, 3]
    local = (surfaces - origin) @ rotation
    for low, high in solids:
        if origin[2] + np.minimum(rotation[2] * low, rotation[2] * high).sum() < 0:
            return "hits the table"
        if np.all((local > low) & (local < high), axis=1).any():
            return "hits an object"

    caster = open3d.t.geometry.RaycastingScene()
    caster.add_triangles(open3d.t.geometry.TriangleMesh.from_legacy(_for_open3d(target)))
    rays = np.array([[*(origin - gap * way), *way] for way in (rotation[:, 1], -rotation[:, 1])], np.float32)
    hits = caster.cast_rays(open3d.core.Tensor(rays))
    if hits["t_hit"].numpy().sum() > opening:
        return "closes on nothing"
    if np.abs(hits["primitive_normals"].numpy() @ rotation[:, 1]).min() < np.cos(np.arctan(gripper.friction)):
        return "slips"
    return None


def true_surfaces(scene: Scene) -> Array:
    """Points on everything but the table and the floor."""
    open3d.utility.random.seed(0)
    standing = [solid for solid in scene.solids if solid.vertices[:, 2].max() > 0.001]
    counts = [int(solid.areas.sum() * POINTS_A_SQUARE_METRE) for solid in standing]
    clouds = [_for_open3d(solid).sample_points_uniformly(count) for solid, count in zip(standing, counts, strict=True)]
    return np.vstack([np.asarray(cloud.points) for cloud in clouds])


def _for_open3d(mesh: Mesh) -> open3d.geometry.TriangleMesh:
    vectors = open3d.utility
    return open3d.geometry.TriangleMesh(vectors.Vector3dVector(mesh.vertices), vectors.Vector3iVector(mesh.triangles))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--piled", action="store_true", help="simulate a bin")
    options = parser.parse_args()
    recognizer, counts, faults = recognizer_for(options), Counter[str](), Counter[str]()
    for case in cases(options, recognizer, clutter=3, gap=0.02, piled=options.piled):
        scene, surfaces = case.scene, true_surfaces(case.scene)
        counts["parts"] += len(case.objects)
        for found in recognizer.detect(case.frame).objects:
            # A pose that is wrong in detail may still give a sound grasp, so the part nearest to it is checked.
            right = match(found, case.objects, scene.world_from_object)
            counts["found right" if right else "found wrong"] += 1
            if found.grasps:
                pose = found.grasps[0].frame_from_grasp
                centre = found.frame_from_bounds[:3, 3]
                apart = [np.linalg.norm(solid.centre - centre) for solid in scene.solids[: len(case.objects)]]
                target = scene.solids[right[0] if right else int(np.argmin(apart))]
                counts["offered"] += 1
                faults[
                    fault(pose, found.grasps[0].opening, target, surfaces, recognizer.settings.gripper) or "good"
                ] += 1
    shares = {
        "share offered": round(counts["offered"] / counts["parts"], 3),
        "share good": round(faults["good"] / max(counts["offered"], 1), 3),
    }
    print(json.dumps({**counts, **faults, **shares}))


if __name__ == "__main__":
    main()
