"""The topics of a recognising node. No work is done for one that has no subscriber."""

from collections.abc import Collection

from sensor_msgs.msg import PointCloud2
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from objrec_ros.messages import ResultMessages
from objrec_ros.msg import ModelArray, ObjectArray
from objrec_ros.nodes.base import LATCHED, BaseNode
from objrec_ros.results import Result


class Outputs:
    def __init__(self, node: BaseNode, senses: Collection[str]) -> None:
        self._objects = node.create_publisher(ObjectArray, "objects", 10)
        self._detections = node.create_publisher(Detection3DArray, "detections", 10)
        self._transforms = node.create_publisher(TFMessage, "/tf", 100)
        self._models = node.create_publisher(ModelArray, "models", LATCHED)
        self._boxes = self._boundaries = self._features = None
        if "image" in senses:
            self._boxes = node.create_publisher(Detection2DArray, "detections_2d", 10)
        if "edges" in senses:
            self._boundaries = node.create_publisher(PointCloud2, "boundaries", 1)
            self._features = node.create_publisher(MarkerArray, "boundary_features", 1)

    def publish_models(self, messages: ResultMessages) -> None:
        self._models.publish(messages.models())

    def publish(self, messages: ResultMessages, result: Result, sensor_frame: str) -> ObjectArray:
        array = messages.objects(result, sensor_frame)
        # First, so that whoever hears of an object can look its frame up.
        if array.objects and self._transforms.get_subscription_count():
            self._transforms.publish(messages.transforms(array))
        self._objects.publish(array)
        if self._detections.get_subscription_count():
            self._detections.publish(messages.detections(array))
        if self._boxes and self._boxes.get_subscription_count():
            self._boxes.publish(messages.boxes(result, sensor_frame))
        if self._boundaries and self._features and "boundaries" in result.extras:
            from objrec_ros.nodes.boundary_display import boundary_cloud, feature_markers

            header = messages.header(result.extras.get("searched_stamp_ns", result.stamp_ns), sensor_frame)
            if self._boundaries.get_subscription_count():
                self._boundaries.publish(boundary_cloud(header, result.extras["boundaries"]))
            if self._features.get_subscription_count():
                features = result.extras["boundary_features"]
                self._features.publish(feature_markers(header, result.extras["boundaries"], features))
        return array
