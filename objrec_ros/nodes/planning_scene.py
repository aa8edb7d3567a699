"""What MoveIt's planning scene should hold, and the messages that bring it there."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose as PoseMessage
from moveit_msgs.msg import CollisionObject
from shape_msgs.msg import Mesh, SolidPrimitive
from std_msgs.msg import Header

from objrec_ros.arrays import Pose
from objrec_ros.geometry.poses import angle_between, inverse, look_at
from objrec_ros.messages import matrix, numbers
from objrec_ros.msg import ObjectArray
from objrec_ros.nodes.markers import geometry
from objrec_ros.settings.nodes import BridgeOptions

_SHIFT, _TURN = 0.001, 0.01  # metres and radians: less is the sensor's noise, and is not passed on
_TABLE_THICKNESS = 0.02
_EARLIER_GRASPS = 50


@dataclass(frozen=True, eq=False)
class _Body:
    name: str
    header: Header
    pose: Pose
    size: list[float]
    box: Pose = field(default_factory=lambda: np.eye(4))  # like the subframes, relative to `pose`
    mesh: Any = None  # without one, the box stands in
    scale: float = 1.0
    subframes: dict[str, Pose] = field(default_factory=dict)


class PlanningScene:
    def __init__(self, table_id: str, options: BridgeOptions) -> None:
        self.options = options
        self.meshes: dict[str, Any] = {}
        self._table_id = table_id
        self._wanted: dict[str, _Body] = {}
        self._sent: dict[str, _Body | None] = {}  # None when MoveIt may have lost it; the longest unchanged first
        self._missing_since: dict[str, float] = {}
        self._held: set[str] = set()

    def __contains__(self, label: str) -> bool:
        return label in self._wanted

    def observe(self, array: ObjectArray, now: float) -> None:
        seen = {found.id: self._body(array.header, found) for found in array.objects}
        for label in self._wanted.keys() - seen.keys() - {self._table_id}:
            self._missing_since.setdefault(label, now)
        for label, body in seen.items():
            self._missing_since.pop(label, None)
            if label in self._wanted:
                # Noise changes which grasps are offered, and each new subframe costs sending the mesh again.
                earlier = {
                    name: pose for name, pose in self._wanted[label].subframes.items() if name not in body.subframes
                }
                kept = dict(list(earlier.items())[-_EARLIER_GRASPS:])
                self._wanted[label] = replace(body, subframes=kept | body.subframes)
            elif not self._is_held_one_again(body):
                self._wanted[label] = body
        if array.support_plane and array.objects and self.options.table_size:
            self._place_table(array)

    def hold(self, label: str) -> bool:
        """An object that MoveIt has not been sent yet is sent once."""
        if found := label in self:
            self._held.add(label)
        return found

    def release(self, label: str) -> bool:
        if found := label in self._held:
            self._held.remove(label)
            self._sent[label] = None  # MoveIt has put it wherever the gripper let go
        return found

    def send_again(self) -> None:
        self._sent |= dict.fromkeys(self._sent.keys() - self._held)

    def changes(self, now: float) -> Iterator[CollisionObject]:
        """Each message counts as sent once it is taken."""
        if not self.options.table_size:
            self._wanted.pop(self._table_id, None)
        for label, since in list(self._missing_since.items()):
            if now - since >= self.options.forget_after and label not in self._held:
                del self._wanted[label], self._missing_since[label]
        for label in self._sent.keys() - self._wanted.keys():
            del self._sent[label]
            yield CollisionObject(id=label, operation=CollisionObject.REMOVE)
        for label in [*(self._wanted.keys() - self._sent.keys()), *self._sent]:
            body, sent = self._wanted[label], self._sent.get(label)
            if label in self._held and sent is not None:
                continue
            if sent is None or not _same_shape(body, sent):
                self._note_sent(label, body)
                yield _addition(label, body)
            elif body.header.frame_id != sent.header.frame_id or not _near(body.pose, sent.pose):
                self._note_sent(label, replace(sent, header=body.header, pose=body.pose))
                (pose,) = geometry.poses([body.pose])
                yield CollisionObject(header=body.header, id=label, pose=pose, operation=CollisionObject.MOVE)

    def _note_sent(self, label: str, body: _Body) -> None:
        self._sent.pop(label, None)
        self._sent[label] = body

    def _body(self, header: Header, found: Any) -> _Body:
        pose = matrix(found.pose.pose)
        mesh = self.meshes.get(found.name) if found.pose_kind == found.POSE_OF_MESH else None
        subframes = {grasp.name: inverse(pose) @ matrix(grasp.pose) for grasp in found.grasps}
        box = inverse(pose) @ matrix(found.box_center)
        return _Body(found.name, header, pose, numbers(found.box_size), box, mesh, found.scale, subframes)

    def _is_held_one_again(self, body: _Body) -> bool:
        """An object that the gripper hid for long comes back with a new id, and must not collide with itself."""
        for held in (self._sent.get(label) for label in self._held):
            if held is not None and held.name == body.name:
                apart = np.linalg.norm((held.pose @ held.box - body.pose @ body.box)[:3, 3])
                if apart < min(body.size) / 2:
                    return True
        return False

    def _place_table(self, array: ObjectArray) -> None:
        """A slab under the objects. It stays put while it covers them and agrees with the plane."""
        plane = array.support_plane[0].coef / np.linalg.norm(array.support_plane[0].coef[:3])
        up, side = plane[:3], self.options.table_size
        middle = np.mean([numbers(found.box_center.position) for found in array.objects], axis=0)
        centre = middle - up * (up @ middle + plane[3] + self.options.table_gap + _TABLE_THICKNESS / 2)
        table = _Body("table", array.header, look_at(centre, centre + up, (0, 1, 0)), [side, side, _TABLE_THICKNESS])
        if (old := self._wanted.get(self._table_id)) is not None and old.size == table.size:
            shift, tilt = old.pose[:3, 3] - centre, np.linalg.norm(old.pose[:3, 2] - up)
            if abs(shift @ up) < _SHIFT and np.linalg.norm(shift) < side / 4 and tilt < _TURN:
                return
        self._wanted[self._table_id] = table


def _near(first: Pose, second: Pose) -> bool:
    return math.dist(first[:3, 3], second[:3, 3]) < _SHIFT and bool(angle_between(first, second) < _TURN)


def _same_shape(body: _Body, sent: _Body) -> bool:
    """MOVE changes neither shape nor subframes."""
    grasps_known = all(
        name in sent.subframes and _near(pose, sent.subframes[name]) for name, pose in body.subframes.items()
    )
    return body.mesh is sent.mesh and math.dist(body.size, sent.size) < 3 * _SHIFT and grasps_known


def _addition(label: str, body: _Body) -> CollisionObject:
    pose, box, *subframes = geometry.poses([body.pose, body.box, *body.subframes.values()])
    message = CollisionObject(header=body.header, id=label, pose=pose, operation=CollisionObject.ADD)
    message.type.key, message.subframe_names, message.subframe_poses = body.name, list(body.subframes), subframes
    if body.mesh is None:
        message.primitives = [SolidPrimitive(type=SolidPrimitive.BOX, dimensions=body.size)]
        message.primitive_poses = [box]
    else:
        vertices = body.mesh.vertices
        if body.scale != 1:
            vertices = geometry.points(body.scale * np.array([numbers(each) for each in vertices]))
        message.meshes, message.mesh_poses = [Mesh(vertices=vertices, triangles=body.mesh.triangles)], [PoseMessage()]
    return message
