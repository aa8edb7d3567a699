"""Finds known objects by their 3-D boundaries in two or three grey images."""

from objrec_ros.nodes.base import run
from objrec_ros.nodes.recognition import RecognitionNode


def main() -> None:
    run(lambda: RecognitionNode("stereo_node"))
