"""Settings of boundary stereo."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class StereoSettings:
    near: float = setting(0.2, "Nearest depth searched, in metres.", 0.001, 10000.0)
    far: float = setting(3.0, "Farthest depth searched, in metres.", 0.001, 10000.0)
