"""Surface point signatures, matched by a small network for each object. See docs/signatures.md."""

from objrec_ros.surface.sps.matching import SpsProposer
from objrec_ros.surface.sps.training import learn, recipe

__all__ = ["SpsProposer", "learn", "recipe"]
