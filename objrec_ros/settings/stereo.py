"""Settings of boundary stereo."""

from dataclasses import dataclass

from objrec_ros.errors import InputError
from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class StereoSettings:
    near: float = setting(0.0, "Nearest depth searched, in metres; 0 for the length of the baseline.", 0.0, 10000.0)
    far: float = setting(0.0, "Farthest depth searched, in metres; 0 for as far as the rig can measure.", 0.0, 10000.0)
    edge_strength: float = setting(
        6.0, "Gradient that starts a boundary at mid-grey, in grey levels a pixel; less in the dark.", 0.5, 100.0
    )
    min_boundary: int = setting(4, "Boundaries of fewer pixels are removed.", 3, 1000)
    max_epipolar_error: float = setting(0.7, "Epipolar error, in pixels, above which to warn.", 0.05, 100.0)

    def __post_init__(self) -> None:
        if 0 < self.far <= self.near:
            raise InputError(f"stereo.far ({self.far:g} m) must be beyond stereo.near ({self.near:g} m)")
