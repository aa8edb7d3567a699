"""What the tests of live nodes share."""

import time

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


def values(status):
    return {each.key: each.value for each in status.values}


def having(count):
    return lambda array: len(array.objects) == count


def assert_right(stage, array, metres=0.003, degrees=3):
    assert sorted(found.name for found in array.objects) == sorted(stage.names)
    for found in array.objects:
        distance, angle = stage.error(found, array.header.frame_id)
        assert distance < metres and np.degrees(angle) < degrees
