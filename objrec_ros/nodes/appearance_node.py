"""Finds objects that were taught from pictures, and can be taught more from the live image."""

from concurrent.futures import Future

from objrec_ros.appearance.samples import boxed
from objrec_ros.learning import teach
from objrec_ros.library.known import KnownObject
from objrec_ros.library.store import Library, object_name
from objrec_ros.methods import METHODS
from objrec_ros.nodes.base import run
from objrec_ros.nodes.recognition import DEFAULT_TIMEOUT, RecognitionNode
from objrec_ros.recognizer import Recognizer
from objrec_ros.sensors.capture import Capture
from objrec_ros.settings import Settings
from objrec_ros.srv import TeachSample


class AppearanceNode(RecognitionNode):
    def __init__(self) -> None:
        super().__init__("appearance_node")
        self._next_capture: Future[Capture] = Future()
        self.serve(TeachSample, "~/teach", self._teach)

    def build_recognizer(self, settings: Settings) -> Recognizer | None:
        """An empty folder is a library that is still to be taught."""
        library = Library(self.options.library)
        if library.path.is_dir() and not library.names():
            return None
        return super().build_recognizer(settings)

    def on_capture(self, capture: Capture) -> None:
        awaited, self._next_capture = self._next_capture, Future()
        awaited.set_result(capture)
        super().on_capture(capture)

    async def _teach(self, request: TeachSample.Request, response: TeachSample.Response) -> TeachSample.Response:
        await self.waiter.wait(capture := self._next_capture, DEFAULT_TIMEOUT)
        if not capture.done():
            response.message = f"no image to teach from: {self.health.obstacle()}"
            return response

        def learn_and_load() -> str:
            box = request.box.x_offset, request.box.y_offset, request.box.width, request.box.height
            picture = boxed(capture.result().frame().images[0].pixels, box)
            methods = [name for name in self.settings.method if METHODS[name].source == "pictures"]
            sample = KnownObject(object_name(request.name), pictures=(picture,))
            response.samples = len(teach(Library(self.options.library), sample, methods, self.settings).pictures)
            return self.load()

        return await self.answer_with(learn_and_load, response)


def main() -> None:
    run(AppearanceNode)
