"""A learned object in memory."""

from dataclasses import dataclass, field
from functools import cached_property

from objrec_ros.arrays import Array, Arrays, Pose
from objrec_ros.geometry.mesh import Mesh
from objrec_ros.geometry.poses import make_pose


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Array  # uint8 grey
    box: tuple[int, int, int, int] | None = None  # x, y, width and height; None when the picture is a crop


@dataclass(eq=False)
class KnownObject:
    """The sources that the user gave, and the parts learned from them.

    Parts are in the model frame: the mesh's axes, with the origin at the centre of its bounding box.
    """

    name: str
    mesh: Mesh | None = None
    pictures: tuple[Picture, ...] = ()
    overrides: Arrays = field(default_factory=dict)  # the user's own symmetry and grasps, in the mesh's frame
    parts: dict[str, Arrays] = field(default_factory=dict)

    @cached_property
    def model_from_object(self) -> Pose:
        assert self.mesh is not None
        return make_pose(translation=-self.mesh.centre)

    @cached_property
    def model(self) -> Mesh:
        """The mesh in the model frame."""
        assert self.mesh is not None
        return self.mesh.moved(self.model_from_object)
