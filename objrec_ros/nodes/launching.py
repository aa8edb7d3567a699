"""What the launch files share: a recognising node with its visualiser, MoveIt bridge and RViz."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory, get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from objrec_ros.settings.loading import node_parameters
from objrec_ros.settings.nodes import DECODING

CONFIG = Path(get_package_share_directory("objrec_ros")) / "config"
STREAMS = {
    "depth": ("depth", "left", "right", "third"),
    "stereo": ("left", "right", "third", "depth"),
    "appearance": ("camera", "depth"),
}

# The image topics of each driver under its default names. Each has its `camera_info` beside it.
CAMERAS = {
    "generic": {},
    "realsense": {"depth": "/camera/camera/depth/image_rect_raw", "camera": "/camera/camera/color/image_raw"},
    "orbbec": {"depth": "/camera/depth/image_raw", "camera": "/camera/color/image_raw"},
    "zed": {
        "depth": "/zed/zed_node/depth/depth_registered",
        "camera": "/zed/zed_node/rgb/color/rect/image",
        "left": "/zed/zed_node/left/color/rect/image",
        "right": "/zed/zed_node/right/color/rect/image",
    },
}
_REGISTERED_DEPTH = {"realsense": {"depth": "/camera/camera/aligned_depth_to_color/image_raw"}}

Arguments = Mapping[str, tuple[str | None, str]]  # default, or None if it is required, and description

_COMMON: Arguments = {
    "library": ("", "Folder written by `objrec learn`; required unless `params_file` names it."),
    "camera": ("generic", f"Take the topic names of this driver: {', '.join(CAMERAS)}."),
    "params_file": ("", "Parameter file, in place of the package's own."),
    "method": ("", "Methods, separated by commas, in place of the parameter file's."),
    "target_frame": ("", "Frame to report poses in, in place of the parameter file's."),
    "namespace": ("", "Namespace of the nodes and their topics."),
    "use_sim_time": ("false", "Follow /clock."),
    "visualize": ("true", "Run visualizer_node."),
    "moveit": ("false", "Run moveit_bridge_node."),
    "collision_topic": ("/collision_object", "Where MoveIt listens for collision objects."),
    "rviz": ("false", "Run RViz."),
    "fixed_frame": ("", "RViz's fixed frame; empty for `target_frame`, or else camera_link."),
    "points": ("", "Topic of a point cloud, in place of depth images."),
}


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(choices)}")
    return value


def arguments(*kinds: str) -> Arguments:
    topics = {}
    for stream in dict.fromkeys(stream for kind in kinds for stream in STREAMS[one_of("node", kind, STREAMS)]):
        topics[f"{stream}_image"] = ("", f"Topic of the {stream} image, plain or compressed.")
        topics[f"{stream}_info"] = ("", "Topic of its camera_info; empty for the one beside the image.")
    return {**_COMMON, **topics}


def description(declared: Arguments, build: Callable[[dict[str, str]], list[Any]]) -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in declared.items()
    ]
    actions = OpaqueFunction(
        function=lambda context: build({name: context.launch_configurations[name] for name in declared})
    )
    return LaunchDescription([*declarations, actions])


def nodes(kind: str, given: Mapping[str, str]) -> list[Node]:
    """The recognising node comes first. If it ends, so does the launch."""
    values = {name: default or "" for name, (default, _) in arguments(kind).items()} | dict(given)
    one_of("camera", values["camera"], CAMERAS)
    clock, topics = {"use_sim_time": is_on(values["use_sim_time"])}, _remappings(kind, values)

    def node(executable: str, *parameters: Any, package: str = "objrec_ros", **more: Any) -> Node:
        place = {"namespace": values["namespace"] or None, "output": "screen"}
        return Node(package=package, executable=executable, parameters=[*parameters, clock], **place, **more)

    file = Path(values["params_file"] or CONFIG / f"{kind}_node.yaml").expanduser()
    if not file.is_file():  # launch_ros would go on without it
        raise FileNotFoundError(f"params_file {file} does not exist")
    chosen = {name: values[name] for name in ("library", "method", "target_frame") if values[name]}
    found = [node(f"{kind}_node", str(file), *[chosen] * bool(chosen), remappings=topics, on_exit=Shutdown())]
    settings = node_parameters(file, f"{kind}_node") | chosen
    if is_on(values["visualize"]):
        decoding = {name: value for name, value in settings.items() if name in DECODING}
        found.append(node("visualizer_node", {"stream": STREAMS[kind][0], **decoding}, remappings=topics))
    if is_on(values["moveit"]):
        found.append(node("moveit_bridge_node", remappings=[("collision_object", values["collision_topic"])]))
    if is_on(values["rviz"]):
        # launch would find out only after starting the other nodes, and would leave them running.
        if "rviz2" not in get_packages_with_prefixes():
            raise FileNotFoundError("RViz is not installed: install ros-$ROS_DISTRO-rviz2, or leave out rviz:=true")
        frame = values["fixed_frame"] or str(settings.get("target_frame") or "camera_link")
        found.append(node("rviz2", package="rviz2", arguments=["-d", str(CONFIG / "objrec.rviz"), "-f", frame]))
    return found


def is_on(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"expected true or false, not {text!r}")
    return text.lower() in ("true", "1")


def _remappings(kind: str, values: Mapping[str, str]) -> list[tuple[str, str]]:
    driver = CAMERAS[values["camera"]] | (_REGISTERED_DEPTH.get(values["camera"], {}) if kind == "appearance" else {})
    rules = [("points", values["points"])] if values["points"] else []
    for stream in STREAMS[kind]:
        usual = "" if stream == "depth" and values["points"] else driver.get(stream, "")
        if image := values[f"{stream}_image"] or usual:
            rules.append((f"{stream}/image_rect", image))
        plain = image.removesuffix("/compressed").removesuffix("/compressedDepth")
        if info := values[f"{stream}_info"] or (image and str(Path(plain).with_name("camera_info"))):
            rules.append((f"{stream}/camera_info", info))
    return rules
