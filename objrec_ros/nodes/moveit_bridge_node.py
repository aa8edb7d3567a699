"""Keeps MoveIt's planning scene in step with a recognising node."""

import sys
import time
from concurrent.futures import Future
from importlib.util import find_spec
from itertools import islice

from objrec_ros.msg import ModelArray, ObjectArray
from objrec_ros.nodes.base import LATCHED, BaseNode, message_class, run
from objrec_ros.nodes.parameters import declare
from objrec_ros.nodes.worker import Waiter
from objrec_ros.settings.nodes import BridgeOptions
from objrec_ros.srv import HoldObject

# MoveIt's queue holds ten messages, so a whole scene goes out a few at a time.
_PERIOD, _BURST = 0.1, 5
_CATCH_UP = 0.5  # seconds


class MoveItBridgeNode(BaseNode):
    def __init__(self) -> None:
        from objrec_ros.nodes.planning_scene import PlanningScene

        super().__init__("moveit_bridge_node")
        (options,) = declare(self, [BridgeOptions()], (), self._apply)
        self._scene = PlanningScene(f"{self.get_fully_qualified_name()[1:]}/table", options)
        self._audience: object = None
        self._publisher = self.create_publisher(
            message_class("moveit_msgs/msg/CollisionObject"), "collision_object", 100
        )
        self.create_subscription(ModelArray, "models", self._on_models, LATCHED)
        self.create_subscription(ObjectArray, "objects", self._on_objects, 1)
        self._waiter = Waiter(self)
        self.serve(HoldObject, "~/hold", self._hold)
        self.every(_PERIOD, self._synchronise)

    def _apply(self, options: BridgeOptions) -> None:
        self._scene.options = options

    def _on_models(self, array: ModelArray) -> None:
        self._scene.meshes |= {model.name: model.mesh for model in array.models}

    def _on_objects(self, array: ObjectArray) -> None:
        self._scene.observe(array, time.monotonic())

    async def _hold(self, request: HoldObject.Request, response: HoldObject.Response) -> HoldObject.Response:
        if request.hold and request.id not in self._scene:
            # A client can hear of an object from the `detect` service before this node does.
            await self._waiter.wait(Future(), _CATCH_UP)
        response.success = self._scene.hold(request.id) if request.hold else self._scene.release(request.id)
        if not response.success:
            response.message = f"{request.id!r} is not {'in the planning scene' if request.hold else 'held'}"
        return response

    def _synchronise(self) -> None:
        # A restarted MoveIt is a new subscriber. It shows in the graph and is matched at different moments.
        subscribers = {bytes(each.endpoint_gid) for each in self.get_subscriptions_info_by_topic("collision_object")}
        if (audience := (subscribers, self._publisher.get_subscription_count())) != self._audience:
            self._audience = audience
            self._scene.send_again()
        for message in islice(self._scene.changes(time.monotonic()), _BURST):
            self._publisher.publish(message)


def main() -> None:
    if find_spec("moveit_msgs") is None:
        sys.exit("moveit_bridge_node needs moveit_msgs: sudo apt install ros-$ROS_DISTRO-moveit-msgs")
    run(MoveItBridgeNode)
