"""What the pipeline answers for one frame."""

from dataclasses import dataclass, field
from typing import Any

from objrec_ros.arrays import Array, Pose


@dataclass(frozen=True, eq=False)
class Grasp:
    """The origin is midway between the contacts; z approaches and y closes."""

    frame_from_grasp: Pose
    frame_from_tool: Pose
    frame_from_pregrasp: Pose  # of the tool
    width: float
    score: float
    clearance_checked: bool
    opening: float = 0.0  # of the fingers on the way in
    index: int = 0  # among the object's learned grasps


@dataclass(frozen=True, eq=False)
class Detection:
    name: str
    score: float
    box: tuple[float, float, float, float]  # x, y, width and height in the first image, or else the depth image
    frame_from_object: Pose | None = None  # the mesh's own frame
    covariance: Array | None = None  # 6x6 over x, y, z and the turns about those axes
    frame_from_bounds: Pose | None = None  # the centre of the 3-D box
    size: Array | None = None  # of the 3-D box
    principal_axes_only: bool = False  # no mesh was fitted: the pose is that of the sensed points
    scale: float | None = None  # relative to the learned size, from methods that measure it
    rotation: float | None = None  # in the image, counter-clockwise as displayed
    view: int | None = None  # the nearest learned picture
    hidden: Array | None = None  # a mask of the hidden part, to be stretched over `box`
    id: int | None = None  # of the track
    grasps: tuple[Grasp, ...] = ()  # best first


@dataclass(frozen=True, eq=False)
class Result:
    stamp_ns: int
    frame_id: str  # of every pose here
    objects: tuple[Detection, ...]
    seconds: float
    frame_from_sensor: Pose | None = None  # from the input's frame, when `frame_id` is another
    support_plane: Array | None = None  # a, b, c, d: ax + by + cz + d is the height above the table
    warnings: tuple[str, ...] = ()
    extras: dict[str, Any] = field(default_factory=dict)  # what methods offer for display, by name
