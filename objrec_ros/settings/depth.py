"""Settings of recognition in depth."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class SpinSettings:
    support_distance: float = setting(8.0, "Reach of a spin image, in sample spacings.", 3.0, 16.0)
    support_angle: float = setting(1.4, "Largest angle between normals within a spin image, in radians.", 0.3, 3.1416)
