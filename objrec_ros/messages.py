"""Results as ROS messages. The message classes are passed in, so that rclpy's and rosbags' serve alike."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objrec_ros.arrays import Array, Pose
from objrec_ros.fitting.symmetries import in_mesh_frame
from objrec_ros.geometry.poses import from_quaternion, quaternion
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Detection, Grasp, Result
from objrec_ros.sensors.transforms import stamp_ns

MessageClass = Callable[[str], Any]  # by a name such as "geometry_msgs/msg/Pose"


def definitions() -> dict[str, str]:
    """The text of the message types used here that are not among ROS's standard ones."""
    files = (file for folder in Path(__file__).with_name("definitions").iterdir() for file in folder.glob("*.msg"))
    return {f"{file.parent.name}/msg/{file.stem}": file.read_text() for file in files}


def numbers(vector: Any) -> list[float]:
    return [vector.x, vector.y, vector.z]


def matrix(pose: Any) -> Pose:
    return from_quaternion(numbers(pose.position), [*numbers(pose.orientation), pose.orientation.w])


class Geometry:
    """Builds the standard geometry messages."""

    def __init__(self, message_class: MessageClass) -> None:
        self._class = message_class

    def make(self, kind: str, /, **fields: Any) -> Any:
        return self._class(kind.replace("/", "/msg/"))(**fields)

    def header(self, time_ns: int, frame_id: str) -> Any:
        sec, nanosec = divmod(time_ns, 10**9)
        stamp = self.make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
        return self.make("std_msgs/Header", stamp=stamp, frame_id=frame_id)

    def points(self, rows: Any, kind: str = "Point") -> list[Any]:
        point = self._class(f"geometry_msgs/msg/{kind}")
        return [point(x=x, y=y, z=z) for x, y, z in np.asarray(rows, float).reshape(-1, 3).tolist()]

    def vector(self, row: Any) -> Any:
        return self.points(row, "Vector3")[0]

    def poses(self, matrices: Sequence[Pose] | Array) -> list[Any]:
        """All at once, because each conversion to quaternions has a fixed cost."""
        if not len(matrices):
            return []
        pose, turn = self._class("geometry_msgs/msg/Pose"), self._class("geometry_msgs/msg/Quaternion")
        stack = np.asarray(matrices, float)
        return [
            pose(position=position, orientation=turn(x=x, y=y, z=z, w=w))
            for position, (x, y, z, w) in zip(self.points(stack[:, :3, 3]), quaternion(stack).tolist(), strict=True)
        ]

    def transform(self, pose: Any) -> Any:
        shift = self.vector(numbers(pose.position))
        return self.make("geometry_msgs/Transform", translation=shift, rotation=pose.orientation)

    def uncertain(self, pose: Any, covariance: Array | None = None) -> Any:
        flat = np.zeros(36) if covariance is None else np.asarray(covariance, float).ravel()
        return self.make("geometry_msgs/PoseWithCovariance", pose=pose, covariance=flat)


class ResultMessages(Geometry):
    """Each id, which is also a TF frame, begins with `prefix`."""

    def __init__(self, message_class: MessageClass, objects: Sequence[KnownObject], prefix: str = "") -> None:
        super().__init__(message_class)
        self._objects, self._prefix = objects, prefix
        self._no_symmetry = self._symmetry(np.empty((0, 4, 4)), np.empty((0, 3)), np.zeros(3))
        found = {known.name: in_mesh_frame(known) for known in objects if "symmetry" in known.parts}
        self._symmetries = {
            name: self._symmetry(each.discrete[1:], each.axes, each.centre) for name, each in found.items()
        }

    def objects(self, result: Result, sensor_frame: str) -> Any:
        """An `objrec_ros/ObjectArray` of the detections that have a pose."""
        posed = [(label, each) for label, each in self._labelled(result) if each.frame_from_object is not None]
        sensor = np.eye(4) if result.frame_from_sensor is None else result.frame_from_sensor
        poses = iter(self.poses([sensor, *(pose for _, each in posed for pose in _poses_of(each))]))
        planes = [] if result.support_plane is None else [np.asarray(result.support_plane, float)]
        return self.make(
            "objrec_ros/ObjectArray",
            header=self.header(result.stamp_ns, result.frame_id),
            sensor_frame=sensor_frame,
            sensor_pose=next(poses),
            objects=[self._object(label, each, poses) for label, each in posed],
            support_plane=[self.make("shape_msgs/Plane", coef=plane) for plane in planes],
        )

    def detections(self, array: Any) -> Any:
        """An `ObjectArray` as a `vision_msgs/Detection3DArray`."""
        detections = [
            self.make(
                "vision_msgs/Detection3D",
                header=array.header,
                results=self._hypotheses(each.name, each.score, each.pose),
                bbox=self.make("vision_msgs/BoundingBox3D", center=each.box_center, size=each.box_size),
                id=each.id,
            )
            for each in array.objects
        ]
        return self.make("vision_msgs/Detection3DArray", header=array.header, detections=detections)

    def transforms(self, array: Any) -> Any:
        """An `ObjectArray` as a `tf2_msgs/TFMessage`."""
        stamped = [
            self.make(
                "geometry_msgs/TransformStamped",
                header=array.header,
                child_frame_id=each.id,
                transform=self.transform(each.pose.pose),
            )
            for each in array.objects
        ]
        return self.make("tf2_msgs/TFMessage", transforms=stamped)

    def boxes(self, result: Result, sensor_frame: str) -> Any:
        """A `vision_msgs/Detection2DArray`. Boxes are upright, and a pose holds only the turn in the image."""
        header, detections = self.header(result.stamp_ns, sensor_frame), []
        for label, each in self._labelled(result):
            x, y, width, height = map(float, each.box)
            half = -(each.rotation or 0.0) / 2  # the optical axis points into the screen
            (turn,) = self.poses([from_quaternion((0, 0, 0), (0, 0, np.sin(half), np.cos(half)))])
            middle = self.make("vision_msgs/Point2D", x=x + width / 2, y=y + height / 2)
            centre = self.make("vision_msgs/Pose2D", position=middle, theta=0.0)
            box = self.make("vision_msgs/BoundingBox2D", center=centre, size_x=width, size_y=height)
            results = self._hypotheses(each.name, each.score, self.uncertain(turn))
            detections.append(self.make("vision_msgs/Detection2D", header=header, results=results, bbox=box, id=label))
        return self.make("vision_msgs/Detection2DArray", header=header, detections=detections)

    def models(self) -> Any:
        models = []
        for known in self._objects:
            if (shape := known.parts.get("shape")) is not None:
                corners = shape["triangles"].astype(np.uint32)
                mesh = self.make(
                    "shape_msgs/Mesh",
                    vertices=self.points(shape["vertices"] - known.model_from_object[:3, 3]),
                    triangles=[self.make("shape_msgs/MeshTriangle", vertex_indices=each) for each in corners],
                )
                models.append(self.make("objrec_ros/Model", name=known.name, mesh=mesh))
        return self.make("objrec_ros/ModelArray", models=models)

    def _labelled(self, result: Result) -> Iterator[tuple[str, Detection]]:
        counts: Counter[str] = Counter()
        for each in result.objects:
            yield f"{self._prefix}{each.name}_{counts[each.name] if each.id is None else each.id}", each
            counts[each.name] += 1

    def _object(self, label: str, found: Detection, poses: Iterator[Any]) -> Any:
        axes_only = found.principal_axes_only
        return self.make(
            "objrec_ros/RecognizedObject",
            id=label,
            tracked=found.id is not None,
            name=found.name,
            score=float(found.score),
            pose_kind=int(axes_only),
            pose=self.uncertain(next(poses), found.covariance),
            box_center=next(poses),
            box_size=self.vector(found.size),
            image_box=np.asarray(found.box, float),
            scale=float(found.scale or 1.0),
            symmetry=self._no_symmetry if axes_only else self._symmetries.get(found.name, self._no_symmetry),
            grasps=[self._grasp(grasp, poses) for grasp in found.grasps],
        )

    def _grasp(self, grasp: Grasp, poses: Iterator[Any]) -> Any:
        return self.make(
            "objrec_ros/Grasp",
            name=f"grasp_{grasp.index}",
            pose=next(poses),
            tool_pose=next(poses),
            pregrasp_pose=next(poses),
            width=float(grasp.width),
            opening=float(grasp.opening),
            score=float(grasp.score),
            clearance_checked=bool(grasp.clearance_checked),
        )

    def _symmetry(self, discrete: Array, axes: Array, centre: Array) -> Any:
        return self.make(
            "objrec_ros/Symmetry",
            discrete=[self.transform(pose) for pose in self.poses(discrete)],
            axes=self.points(axes, "Vector3"),
            center=self.points(centre)[0],
        )

    def _hypotheses(self, name: str, score: float, pose: Any) -> list[Any]:
        hypothesis = self.make("vision_msgs/ObjectHypothesis", class_id=name, score=float(score))
        return [self.make("vision_msgs/ObjectHypothesisWithPose", hypothesis=hypothesis, pose=pose)]


def _poses_of(found: Detection) -> Iterator[Any]:
    """In the order in which `_object` takes them."""
    yield from (found.frame_from_object, found.frame_from_bounds)
    for grasp in found.grasps:
        yield from (grasp.frame_from_grasp, grasp.frame_from_tool, grasp.frame_from_pregrasp)


def result_from(array: Any) -> Result:
    """As much of a result as is needed to draw an `ObjectArray`."""
    detections = tuple(
        Detection(
            each.name,
            each.score,
            tuple(each.image_box.tolist()),
            frame_from_object=matrix(each.pose.pose),
            frame_from_bounds=matrix(each.box_center),
            size=np.array(numbers(each.box_size)),
            principal_axes_only=each.pose_kind == each.POSE_OF_PRINCIPAL_AXES,
            scale=None if each.scale == 1 else each.scale,
            id=int(each.id.rpartition("_")[2]) if each.tracked else None,
            grasps=tuple(map(_grasp_from, each.grasps)),
        )
        for each in array.objects
    )
    return Result(stamp_ns(array.header), array.header.frame_id, detections, 0.0, matrix(array.sensor_pose))


def _grasp_from(grasp: Any) -> Grasp:
    poses = matrix(grasp.pose), matrix(grasp.tool_pose), matrix(grasp.pregrasp_pose)
    return Grasp(*poses, grasp.width, grasp.score, grasp.clearance_checked, opening=grasp.opening)
