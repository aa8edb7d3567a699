"""Every setting of the pipeline. The nodes' parameters, `--params` files and the Python API all use these names."""

from dataclasses import dataclass, field

from objrec_ros.methods import METHODS
from objrec_ros.settings.appearance import HierarchicalSettings, RbfSettings
from objrec_ros.settings.arm import GripperSettings, TrackingSettings, WorkspaceSettings
from objrec_ros.settings.declare import setting
from objrec_ros.settings.depth import SpinSettings
from objrec_ros.settings.inputs import InputSettings
from objrec_ros.settings.signatures import SpsSettings
from objrec_ros.settings.stereo import StereoSettings


@dataclass(frozen=True)
class Settings(InputSettings):
    """A group's settings are named `group.name` as parameters."""

    method: tuple[str, ...] = setting(("spin",), "Methods whose proposals are pooled.", choices=tuple(METHODS))
    min_score: float = setting(0.75, "Lowest score of a pose that is reported.", 0.0, 1.0)
    min_box_score: float = setting(0.5, "Lowest score of a box from a picture method that is reported.", 0.0, 1.0)
    spin: SpinSettings = field(default_factory=SpinSettings)
    sps: SpsSettings = field(default_factory=SpsSettings)
    stereo: StereoSettings = field(default_factory=StereoSettings)
    rbf: RbfSettings = field(default_factory=RbfSettings)
    hierarchical: HierarchicalSettings = field(default_factory=HierarchicalSettings)
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    workspace: WorkspaceSettings = field(default_factory=WorkspaceSettings)
    gripper: GripperSettings = field(default_factory=GripperSettings)
