"""Small made-up inputs that go through the whole flow, so that its code is compiled beforehand."""

import numpy as np
from scipy.spatial.transform import Rotation

from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.mesh_files import Cloud
from objrec_ros.geometry.poses import inverse, look_at, make_pose, sphere_directions
from objrec_ros.geometry.rendering import render_depth, shading
from objrec_ros.geometry.scans import CloudCamera
from objrec_ros.library.known import KnownObject
from objrec_ros.sensors.rvl import decode_rvl
from objrec_ros.settings import Settings
from objrec_ros.workspace import REHEARSAL


def rehearsal_frame(known: KnownObject, settings: Settings) -> Frame:
    """The object before a wall, as depth and as a rig sees it."""
    shape = known.parts["shape"]
    mesh, diameter = Mesh(shape["vertices"], shape["triangles"]), float(shape["diameter"])
    distance = max(min(5 * diameter, 0.7 * settings.stereo.far or np.inf), 1.5 * settings.stereo.near, 2 * diameter)
    focal = 110 * distance / diameter
    camera = Camera(320, 240, focal, focal, 159.5, 119.5)
    turn = Rotation.from_rotvec((0.7, 0.5, 0.2)).as_matrix()
    if known.mesh is not None and known.mesh.one_sided:
        turn = look_at(mesh.areas @ mesh.face_normals, (0, 0, 0))[:3, :3].T
    frame_from_model = make_pose(turn, (0, 0, distance))
    images = []
    for origin in np.array([(0, 0, 0), (0.4, 0, 0), (0, -0.4, 0)]) * diameter:
        frame_from_camera = make_pose(translation=origin)
        grey = 255 * shading(render_depth(mesh, inverse(frame_from_camera) @ frame_from_model, camera), camera)
        images.append(View(grey.astype(np.uint8), camera, frame_from_camera))
    depth = render_depth(mesh, frame_from_model, camera)
    depth[depth == 0] = distance + diameter / 2
    return Frame(View(depth, camera), tuple(images), 0, REHEARSAL, np.eye(4) if settings.target_frame else None)


def rehearse_depth_decoding() -> None:
    """For a live node, which cannot know beforehand whether its depth will come as RVL or as a cloud of no camera."""
    decode_rvl(memoryview(np.array([1, 1, 1 << 28], "<u4").tobytes()), 1, 1)  # one pixel: a run of one zero
    ball = sphere_directions(600)
    CloudCamera().depth_image(Cloud(0.1 * ball[ball[:, 2] < -0.5] + (0, 0, 1)))
