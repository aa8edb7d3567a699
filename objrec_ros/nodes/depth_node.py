"""Finds known objects in a depth camera's images or clouds."""

from objrec_ros.nodes.base import run
from objrec_ros.nodes.recognition import RecognitionNode


def main() -> None:
    run(lambda: RecognitionNode("depth_node"))
