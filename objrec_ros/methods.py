"""What each method needs and where its code is. Code is imported on first use, to keep start-up short."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    source: str  # what it learns from: "mesh" or "pictures"
    sense: str  # what it looks at: "depth", "edges" or "image"
    parts: tuple[str, ...]  # in the order in which they are learned
    finder: str  # a `Proposer` of poses or, for an image, a `Detector` of boxes


_EVERY_MESH = ("shape", "symmetry", "grasps")

METHODS = {
    "spin": Method("mesh", "depth", (*_EVERY_MESH, "surface", "spin"), "objrec_ros.surface.spin:SpinProposer"),
    "sps": Method("mesh", "depth", (*_EVERY_MESH, "surface", "sps"), "objrec_ros.surface.sps:SpsProposer"),
    "boundary": Method("mesh", "edges", (*_EVERY_MESH, "boundary"), "objrec_ros.boundary.matching:BoundaryProposer"),
    "rbf": Method("pictures", "image", ("rbf",), "objrec_ros.appearance.rbf:RbfDetector"),
    "hierarchical": Method(
        "pictures", "image", ("rbf", "hierarchical"), "objrec_ros.appearance.hierarchical:HierarchicalDetector"
    ),
}

SENSES = {"depth": "objrec_ros.surface.evidence:DepthSense", "edges": "objrec_ros.boundary.evidence:EdgeSense"}

# Each module has `learn(known, settings, progress) -> Arrays`, where `progress` takes the share done, and
# `recipe(settings) -> str`, which changes whenever what `learn` stored before would no longer serve.
PARTS = {
    "shape": "objrec_ros.library.shape",
    "symmetry": "objrec_ros.fitting.symmetries",
    "grasps": "objrec_ros.grasping.candidates",
    "surface": "objrec_ros.surface.model",
    "spin": "objrec_ros.surface.spin",
    "sps": "objrec_ros.surface.sps",
    "boundary": "objrec_ros.boundary.model",
    "rbf": "objrec_ros.appearance.rbf",
    "hierarchical": "objrec_ros.appearance.hierarchical",
}
