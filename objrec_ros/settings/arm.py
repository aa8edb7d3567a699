"""Settings of tracking, grasping and the workspace."""

from dataclasses import dataclass

from objrec_ros.errors import InputError
from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class TrackingSettings:
    enabled: bool = setting(True, "Follow objects from frame to frame in nodes.")
    search_interval: float = setting(0.5, "Seconds between full searches, while no object is new or lost.", 0.0, 60.0)
    memory: float = setting(2.0, "Seconds for which an object that is not seen keeps its id.", 0.0, 3600.0)


@dataclass(frozen=True)
class GripperSettings:
    """Sizes are along the axes of a grasp: z approaches and y closes."""

    opening: float = setting(0.085, "Widest separation of the fingers, in metres.", 0.001, 1.0)
    friction: float = setting(0.5, "Coefficient of friction between finger and object.", 0.01, 2.0)
    finger_size: tuple[float, ...] = setting(
        (0.02, 0.01, 0.05), "A finger's width, thickness and length from the palm, in metres.", 0.001, 1.0
    )
    palm_size: tuple[float, ...] = setting(
        (0.06, 0.12, 0.08), "The palm's size across the fingers, along their travel and back to the wrist.", 0.001, 1.0
    )
    fingertip: float = setting(0.006, "Metres by which the fingers reach past the contacts.", 0.0, 0.5)
    finger_gap: float = setting(0.008, "Metres between each finger and its contact on approach.", 0.001, 0.5)
    margin: float = setting(0.003, "Metres that the gripper keeps from the table and from other things.", 0.0, 0.1)
    approach: float = setting(0.1, "Length of the straight approach from the pre-grasp pose, in metres.", 0.0, 1.0)
    tool_position: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), "The tool frame's origin in the frame of a grasp, in metres.", -2.0, 2.0
    )
    tool_rpy: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), "The tool frame's roll, pitch and yaw in the frame of a grasp, in radians.", -6.3, 6.3
    )
    max_grasps: int = setting(5, "Most grasps offered for an object; 0 turns grasping off.", 0, 100)

    def __post_init__(self) -> None:
        _check_lengths("gripper", self, finger_size=3, palm_size=3, tool_position=3, tool_rpy=3)
        if self.fingertip >= self.finger_size[2]:
            raise InputError("gripper.fingertip must be less than the finger's length in gripper.finger_size.")


@dataclass(frozen=True)
class WorkspaceSettings:
    """The box and the plane are in `target_frame`, or without one in the sensor's frame."""

    box: tuple[float, ...] = setting(
        (0.0,) * 6, "Lowest x, y, z and highest x, y, z of the objects sought, in metres; zeros for no limit."
    )
    support_plane: tuple[float, ...] = setting(
        (0.0,) * 4, "The table as a, b, c, d, where ax + by + cz + d is positive above it; zeros to sense it."
    )
    mask: str = setting("", "A picture of the depth image's size that is black where the gripper is; empty for none.")
    left_mask: str = setting("", "The same for the left camera's undistorted image, in boundary stereo.")
    right_mask: str = setting("", "The same for the right camera.")
    third_mask: str = setting("", "The same for the third camera.")

    def __post_init__(self) -> None:
        _check_lengths("workspace", self, box=6, support_plane=4)
        if any(self.box) and any(low >= high for low, high in zip(self.box[:3], self.box[3:], strict=True)):
            raise InputError("workspace.box is empty: give the lowest x, y and z, then the highest x, y and z.")
        if self.support_plane[3] and not any(self.support_plane[:3]):
            raise InputError("workspace.support_plane has no normal: a table at height h is [0.0, 0.0, 1.0, -h].")


def _check_lengths(group: str, settings: object, **lengths: int) -> None:
    for name, length in lengths.items():
        if len(getattr(settings, name)) != length:
            raise InputError(f"{group}.{name} needs {length} numbers, not {len(getattr(settings, name))}.")
