"""The parameters that only nodes have."""

from dataclasses import dataclass, fields

from objrec_ros.settings import Settings
from objrec_ros.settings.declare import setting
from objrec_ros.settings.inputs import DecodingSettings

NODE_METHODS = {"depth_node": Settings().method, "stereo_node": ("boundary",), "appearance_node": ("rbf",)}

# These shape a recognising node's subscriptions and ids, so they cannot change while it runs.
FIXED = (
    "library",
    "frame_prefix",
    "method",
    "target_frame",
    "sync_tolerance",
    "depth_sync_tolerance",
    "tracking.enabled",
)
DECODING = tuple(field.name for field in fields(DecodingSettings))


@dataclass(frozen=True)
class RecognitionOptions:
    library: str = setting("", "Folder written by `objrec learn`. Required.")
    on_demand: bool = setting(False, "Compute only when the `detect` service is called.")
    frame_prefix: str = setting("", "Start of each id and TF frame; empty for the node's full name and a slash.")


@dataclass(frozen=True)
class VisualizerOptions(DecodingSettings):
    stream: str = setting("depth", "Input that the overlay is drawn on.", choices=("depth", "left", "camera"))
    rate: float = setting(5.0, "Most redraws a second.", 0.1, 60.0)
    lifetime: float = setting(5.0, "Seconds that markers stay when no more results come; 0 for ever.", 0.0, 3600.0)
    grasps: int = setting(3, "Grasps drawn for each object.", 0, 100)


@dataclass(frozen=True)
class BridgeOptions:
    forget_after: float = setting(0.5, "Seconds that an object may be missing before it is removed.", 0.0, 3600.0)
    table_size: float = setting(0.8, "Side of the square table under the objects, in metres; 0 for none.", 0.0, 100.0)
    table_gap: float = setting(0.003, "Metres that the table is lowered, so that objects do not touch it.", 0.0, 0.1)
