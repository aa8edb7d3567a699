"""Settings of the sensors' input."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class InputSettings:
    depth_scale: float = setting(0.001, "Metres a unit in 16-bit depth images.", 1e-6, 1.0)
    target_frame: str = setting("", "Frame to report poses in; empty for that of the sensor.")
