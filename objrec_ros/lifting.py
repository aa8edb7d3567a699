"""Depth for the picture methods: surfaces to examine, and boxes turned into positions or full poses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from objrec_ros.appearance.hierarchical import HierarchicalDetector
from objrec_ros.appearance.pyramid import centre_of, overlaps
from objrec_ros.appearance.rbf import RbfDetector
from objrec_ros.arrays import Array, Pose
from objrec_ros.frame import Frame, View
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import inverse, make_pose, transform
from objrec_ros.learning import learned_methods
from objrec_ros.library.known import KnownObject
from objrec_ros.methods import METHODS
from objrec_ros.pipeline import PoseRecognizer
from objrec_ros.rehearsal import rehearsal_frame
from objrec_ros.results import Detection, Result
from objrec_ros.settings import Settings
from objrec_ros.surface.scene import Scene
from objrec_ros.workspace import Workspace, target_from_sensor

_USUAL_SIZES = (0.06, 0.35)  # of objects, which pictures do not tell; a plane much larger is a table or a wall
_FEWEST_CELLS = 20
_SEARCHED = 1.0  # round a box, in box sizes: enough to show the table as a table
_SAME_THING = 0.3  # overlap between a box and a fitted mesh's


class Lifter:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self._target_frame = settings.target_frame
        self._workspace = Workspace(settings.workspace, _USUAL_SIZES[1])
        self._fitters = {}
        # Cut out round its box, anything would seem to stand alone and pass for a copy of another size.
        settings = replace(settings, sps=replace(settings.sps, measure_scale=False))
        for known in objects:
            if methods := [name for name in learned_methods(known) if METHODS[name].sense == "depth"]:
                self._fitters[known.name] = PoseRecognizer([known], replace(settings, method=(methods[0],)))
                self._fitters[known.name].detect(rehearsal_frame(known, settings))
        Scene(View(np.ones((8, 8), np.float32), Camera(8, 8, 8.0, 8.0, 3.5, 3.5)), *_USUAL_SIZES)  # compiles

    def boxes(self, detector: RbfDetector | HierarchicalDetector, frame: Frame) -> Result:
        """The detector's result. The hierarchical network is shown each surface that stands out in depth."""
        if frame.depth is None or isinstance(detector, RbfDetector):
            return detector.detect(frame)
        _, pixels, labels = _cells(frame.depth, frame.images[0], *_USUAL_SIZES)
        counts = np.bincount(labels[labels > 0])
        surfaces = np.argsort(-counts)[: np.sum(counts >= _FEWEST_CELLS)]
        return detector.detect(frame, (pixels[labels == surface] for surface in surfaces))

    def lift(self, result: Result, frame: Frame) -> Result:
        """A box without readings stays a box. One whose object lies outside the workspace is dropped."""
        depth = self._workspace.unmasked_depth(frame)
        if depth is None:
            return result
        found = self._with_axes(result.objects, depth, frame) if result.objects else []
        for name in self._fitters.keys() & {each.name for each in found}:
            fitted = self._fit(name, [each.box for each in found if each.name == name], depth, frame)
            for posed in fitted.objects:
                shares = [
                    overlaps(np.array(each.box), np.array(posed.box)) * (each.name == name and each.principal_axes_only)
                    for each in found
                ]
                if shares[best := int(np.argmax(shares))] > _SAME_THING:
                    seen = found[best]
                    # Beside a mesh's pose, the scale is the mesh's: RViz and MoveIt multiply its vertices by it.
                    found[best] = replace(
                        posed, box=seen.box, rotation=seen.rotation, scale=1.0, view=seen.view, hidden=seen.hidden
                    )
            result = replace(result, support_plane=fitted.support_plane, warnings=result.warnings + fitted.warnings)
        frame_id = frame.frame_id if frame.target_from_frame is None else self._target_frame
        return replace(result, objects=tuple(found), frame_id=frame_id, frame_from_sensor=frame.target_from_frame)

    def _with_axes(self, boxed: Sequence[Detection], depth: View, frame: Frame) -> list[Detection]:
        image = frame.images[0]
        target_from_camera = target_from_sensor(frame) @ image.frame_from_camera
        points, pixels, labels = _cells(depth, image, *_USUAL_SIZES)
        found = []
        for each in boxed:
            own = _object_points(points, pixels, labels, np.array(each.box), image.camera)
            if len(own) < _FEWEST_CELLS:
                found.append(each)
                continue
            camera_from_bounds, size = _principal_box(own)
            pose = target_from_camera @ camera_from_bounds
            if self._workspace.holds(pose[None, :3, 3])[0]:
                found.append(
                    replace(each, frame_from_object=pose, frame_from_bounds=pose, size=size, principal_axes_only=True)
                )
        return found

    def _fit(self, name: str, boxes: Sequence[Sequence[float]], depth: View, frame: Frame) -> Result:
        """Search round the boxes only, but judge poses and clear grasps against the whole depth image."""
        image, fitter = frame.images[0], self._fitters[name]
        _, pixels = _seen_from(image, depth, depth.camera, depth.pixels)
        near = np.any([_offsets(pixels, np.array(box)) < 1 + _SEARCHED for box in boxes], axis=0)
        narrowed = replace(frame, depth=replace(depth, pixels=depth.pixels * near))
        proposed = fitter.search(fitter.observe(narrowed)).hypotheses
        seen = fitter.observe(frame)
        return fitter.report(seen, fitter.judge(seen, proposed))


def _seen_from(image: View, depth: View, camera: Camera, readings: Array) -> tuple[Array, Array]:
    """Each reading as a point in the image's camera, and as a pixel of it."""
    image_from_depth = inverse(image.frame_from_camera) @ depth.frame_from_camera
    points = transform(image_from_depth, camera.pixel_rays() * readings[..., None])
    points[..., 2] = np.maximum(points[..., 2], 1e-6)
    return points, image.camera.project(points)


def _cells(depth: View, image: View, smallest: float, largest: float) -> tuple[Array, Array, Array]:
    """The point, the pixel and the surface's number, negative on large planes, of each cell with a reading."""
    scene = Scene(depth, smallest, largest)
    grid, labels = scene.grid, scene.regions.labels
    camera = Camera(labels.shape[1], labels.shape[0], grid.fx, grid.fy, grid.cx, grid.cy)
    points, pixels = _seen_from(image, depth, camera, grid.depth)
    read = np.flatnonzero(labels)
    return points.reshape(-1, 3).take(read, axis=0), pixels.reshape(-1, 2).take(read, axis=0), labels.take(read)


def _offsets(pixels: Array, box: Array) -> Array:
    """0 at the box's centre and 1 on its edge."""
    # Axis by axis, since NumPy is slow to broadcast over pairs.
    x, y = (np.abs(pixels[..., axis] - centre) * (2 / box[2 + axis]) for axis, centre in enumerate(centre_of(box)))
    return np.maximum(x, y)


def _object_points(points: Array, pixels: Array, labels: Array, box: Array, camera: Camera) -> Array:
    """The surface that fills most of the box's middle, as far as it stays in the box and as deep as the box is wide."""
    offsets = _offsets(pixels, box)
    inside = np.flatnonzero(offsets < 1.1)
    points, labels, middle = points[inside], labels[inside], offsets[inside] < 0.6
    # With the middle mostly unread, as on glass, what is left of it is background.
    cell_area = np.median(np.sum(np.diff(pixels[:5000], axis=0) ** 2, axis=1)) if len(pixels) > 1 else 0.0
    if middle.sum() * cell_area < 0.3 * 0.6**2 * box[2:].prod():
        return np.empty((0, 3))
    surfaces, counts = np.unique(labels[middle], return_counts=True)
    # A table shows through rings and beside thin things, so it wins only under something flat.
    own = labels == surfaces[np.argmax(counts * np.where(surfaces > 0, 1, 0.15))]
    distance = np.median(points[own & middle, 2])
    return points[own & (np.abs(points[:, 2] - distance) < np.hypot(*box[2:]) * distance / camera.fx)]


def _principal_box(points: Array) -> tuple[Pose, Array]:
    """The box of the points along their principal axes: x is the longest, and z, the shortest, faces the camera."""
    centre = points.mean(axis=0)
    shortest, _, longest = np.linalg.eigh(np.cov(points.T))[1].T
    z, x = shortest * -np.copysign(1, shortest @ centre), longest * np.copysign(1, longest[np.abs(longest).argmax()])
    axes = np.column_stack([x, np.cross(z, x), z])
    low, high = np.percentile((points - centre) @ axes, (0.5, 99.5), axis=0)
    return make_pose(axes, centre + axes @ (low + high) / 2), high - low
