"""What the tests of live nodes share."""

import re
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from objrec_ros.msg import ObjectArray

from objrec_ros.nodes.harness import stamped
from objrec_ros.sensors.transforms import stamp_ns


class Camera:
    """Publishes messages under the present time, and collects the node's answers."""

    def __init__(self, session, messages):
        self.session, self.messages, self.quality = session, messages, 10
        self.arrays = session.listen(ObjectArray, "objects")
        self.stamps = []
        self._reports = session.listen(DiagnosticArray, "/diagnostics")

    def shoot(self):
        self.stamps.append(time.time_ns())
        self.session.publish(stamped(self.messages, self.stamps[-1]), self.quality)

    def answer(self, wanted=lambda array: array.objects):
        """The first such answer to a frame from now on."""
        now = time.time_ns()
        return self.session.until(
            lambda: next((each for each in self.arrays if stamp_ns(each.header) >= now and wanted(each)), None),
            self.shoot,
        )

    def status(self, wanted, meanwhile=None):
        """The first such diagnostic from now on."""
        self._reports.clear()

        def found():
            statuses = (status for report in self._reports for status in report.status)
            return next(
                (s for s in statuses if s.hardware_id.startswith(f"{self.session.namespace}/") and wanted(s)), None
            )

        return self.session.until(found, meanwhile)


def assert_documented(session, node):
    """The node's topics and services are those of its tables in docs/nodes.md."""
    sections = re.split(r"^#+ ", (Path(__file__).parents[2] / "docs/nodes.md").read_text(), flags=re.MULTILINE)
    titles = [node] if node in ("visualizer_node", "moveit_bridge_node") else [node, "Common to all three"]
    text = "".join(section for section in sections if section.partition("\n")[0] in titles)
    documented = set()
    for pattern, kind, type_name in re.findall(r"^\| `(\S+)` \| (publishes|subscribes|serves) \| `(\S+)`", text, re.M):
        before, choices, after = re.fullmatch(r"([^{]*)\{?([^}]*)\}?(.*)", pattern).groups()
        documented |= {(f"{before}{each}{after}".replace("~", node), kind, type_name) for each in choices.split(",")}
    queries = {
        "publishes": session.node.get_publisher_names_and_types_by_node,
        "subscribes": session.node.get_subscriber_names_and_types_by_node,
        "serves": session.node.get_service_names_and_types_by_node,
    }

    def actual():
        return {
            (name.removeprefix(f"{session.namespace}/"), kind, re.sub("/(msg|srv)/", "/", types[0]))
            for kind, query in queries.items()
            for name, types in query(node, session.namespace)
            if not types[0].startswith(("rcl_interfaces", "type_description_interfaces"))
        }

    session.until(lambda: (node, session.namespace) in session.node.get_node_names_and_namespaces())
    with suppress(TimeoutError):
        session.until(lambda: actual() == documented, timeout=60)
    assert actual() == documented


def values(status):
    return {each.key: each.value for each in status.values}


def having(count):
    return lambda array: len(array.objects) == count


def assert_right(stage, array, metres=0.003, degrees=3):
    assert sorted(found.name for found in array.objects) == sorted(stage.names)
    for found in array.objects:
        distance, angle = stage.error(found, array.header.frame_id)
        assert distance < metres and np.degrees(angle) < degrees, (found.name, distance, np.degrees(angle))
