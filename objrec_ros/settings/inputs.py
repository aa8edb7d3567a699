"""Settings of the sensors' input."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class DecodingSettings:
    """What messages do not say of themselves, and every node that reads them must be told."""

    depth_scale: float = setting(0.001, "Metres a unit in 16-bit depth images.", 1e-6, 1.0)
    float_scale: float = setting(1.0, "Metres a unit in point clouds and floating-point depth images.", 1e-6, 1.0)
    images_are: str = setting(
        "as_named",
        "Whether images still have lens distortion. As named, they do unless their topic says `rect`.",
        choices=("as_named", "raw", "rectified"),
    )


@dataclass(frozen=True)
class InputSettings(DecodingSettings):
    target_frame: str = setting("", "Frame to report poses in; empty for that of the sensor.")
    sync_tolerance: float = setting(0.005, "Largest difference between the stamps of a rig, in seconds.", 0.0, 1.0)
    depth_sync_tolerance: float = setting(
        0.017, "Largest difference between the stamps of depth and of the cameras, in seconds.", 0.0, 1.0
    )
