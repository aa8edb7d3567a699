"""Settings of tracking and grasping."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class TrackingSettings:
    enabled: bool = setting(True, "Follow objects from frame to frame in nodes.")


@dataclass(frozen=True)
class GripperSettings:
    opening: float = setting(0.085, "Widest separation of the fingers, in metres.", 0.001, 1.0)
    friction: float = setting(0.5, "Coefficient of friction between finger and object.", 0.01, 2.0)
