"""Settings of recognition from pictures."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class RbfSettings:
    as_published: bool = setting(False, "Use the detector exactly as its paper describes it.")
    max_rotation: float = setting(3.1416, "Largest turn in the image that is searched, in radians.", 0.0, 3.1416)
    scale_range: float = setting(1.5, "Factor by which an object may be smaller or larger than any sample.", 1.0, 4.0)


@dataclass(frozen=True)
class HierarchicalSettings:
    candidates: int = setting(24, "Learned views that the recognition layer hands to the check layer.", 1, 100)
    max_rotation: float = setting(3.1416, "Largest turn in the image that is searched, in radians.", 0.0, 3.1416)
    max_regions: int = setting(8, "Regions examined from depth and edges, and again from the RBF detector.", 1, 100)
