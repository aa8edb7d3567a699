"""Results as a bag of the topics that the nodes publish."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from objrec_ros.frame import Frame
from objrec_ros.messages import ResultMessages, definitions
from objrec_ros.methods import METHODS
from objrec_ros.recognizer import Recognizer
from objrec_ros.results import Result
from objrec_ros.sensors.recording import new_bag


@contextmanager
def result_bag(path: Path, recognizer: Recognizer) -> Iterator[Callable[[Frame, Result], None]]:
    types = get_typestore(Stores.ROS2_JAZZY)
    for name, text in definitions().items():
        types.register(get_types_from_msg(text, name))
    make = ResultMessages(types.types.__getitem__, recognizer.objects)
    has_boxes = any(METHODS[name].source == "pictures" for name in recognizer.settings.method)
    once = {"/models": make.models()}

    def write(frame: Frame, result: Result) -> None:
        objects = make.objects(result, frame.frame_id)
        messages = {"/objects": objects, "/detections": make.detections(objects), "/tf": make.transforms(objects)}
        messages |= {"/detections_2d": make.boxes(result, frame.frame_id)} if has_boxes else {}
        bag.write(result.stamp_ns, once | messages)
        once.clear()

    with new_bag(path, types, latched=once.copy()) as bag:
        yield write
