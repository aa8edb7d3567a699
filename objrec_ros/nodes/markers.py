"""Markers for RViz."""

from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from objrec_ros.messages import Geometry
from objrec_ros.nodes.base import message_class

geometry = Geometry(message_class)


def marker(namespace: str, kind: int, rgb: Sequence[float], size: float, alpha: float = 1.0, **fields: Any) -> Marker:
    red, green, blue = (channel / 255 for channel in map(float, rgb))
    colour = ColorRGBA(r=red, g=green, b=blue, a=alpha)
    defaults = {"pose": Pose(), "scale": Vector3(x=size, y=size, z=size)}
    return Marker(ns=namespace, type=kind, color=colour, **(defaults | fields))


def replacing_all(header: Header, markers: list[Marker], lifetime: float = 0.0) -> MarkerArray:
    """Each array clears the last, so that one lost message leaves nothing stale."""
    shown = [each for each in markers if each.points or each.type in (Marker.CUBE, Marker.TEXT_VIEW_FACING)]
    for number, each in enumerate(shown):
        each.header, each.id = header, number
        each.lifetime.sec, each.lifetime.nanosec = divmod(round(lifetime * 1e9), 10**9)
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *shown])
