"""A recording: ros2 launch objrec_ros bag.launch.py bag:=run1 library:=parts camera:=realsense"""

from pathlib import Path

from launch.actions import ExecuteProcess, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessIO

from objrec_ros.nodes.launching import STREAMS, arguments, description, is_on, nodes, one_of

PLAYERS = {
    "rosbag2": lambda bag: ["ros2", "bag", "play", bag, "--delay", "2", "--clock"],
    "objrec": lambda bag: ["objrec", "play", bag],
}
ARGUMENTS = {
    "bag": (None, "The bag to play."),
    "node": ("depth", f"Which node to run: {', '.join(STREAMS)}."),
    "player": ("rosbag2", "rosbag2 for `ros2 bag play`, or objrec for `objrec play`, which also reads ROS 1 bags."),
    "rate": ("1.0", "Speed relative to the recording."),
    "loop": ("false", "Start again at the end."),
    **arguments(*STREAMS),
    "use_sim_time": ("true", "Follow /clock."),
}


def build(values):
    recogniser, *others = nodes(values["node"], values)
    bag, player = Path(values["bag"]).expanduser(), PLAYERS[one_of("player", values["player"], PLAYERS)]
    if not bag.exists():  # the player would say so only once the node has loaded
        raise FileNotFoundError(f"bag {bag} does not exist")
    command = [*player(str(bag)), "--rate", values["rate"], *["--loop"] * is_on(values["loop"])]

    def stop_if_failed(event, context):
        # After a bag that played to its end, the results stay up to be looked at.
        return Shutdown(reason="the bag could not be played") if event.returncode and not context.is_shutdown else None

    waiting = [ExecuteProcess(cmd=command, output="screen", on_exit=stop_if_failed)]

    def play_when_ready(output):
        # Loading can take longer than a short bag lasts.
        return waiting.pop() if waiting and b"]: ready" in output.text else None

    listener = OnProcessIO(target_action=recogniser, on_stdout=play_when_ready, on_stderr=play_when_ready)
    return [RegisterEventHandler(listener), recogniser, *others]


def generate_launch_description():
    return description(ARGUMENTS, build)
