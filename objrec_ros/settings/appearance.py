"""Settings of recognition from pictures."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class RbfSettings:
    as_published: bool = setting(False, "Use the detector exactly as its paper describes it.")


@dataclass(frozen=True)
class HierarchicalSettings:
    candidates: int = setting(8, "Learned views that the recognition layer hands to the check layer.", 1, 100)
