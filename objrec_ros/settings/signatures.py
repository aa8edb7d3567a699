"""Settings of surface point signatures."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class SpsSettings:
    curvature_threshold: float = setting(0.05, "Curvature above which a point is important.", 0.0, 1.0)
