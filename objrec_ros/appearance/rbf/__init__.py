"""The RBF detector of Pauli, Benkwitz and Sommer, "RBF Networks for Object Recognition"."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from objrec_ros.appearance.pyramid import Pyramid, best_apart
from objrec_ros.appearance.rbf.published import PublishedSearch, train_as_published
from objrec_ros.appearance.rbf.search import Search
from objrec_ros.appearance.rbf.training import train
from objrec_ros.arrays import Array, Arrays
from objrec_ros.compiled import in_slices
from objrec_ros.frame import Frame
from objrec_ros.library.known import KnownObject
from objrec_ros.results import Detection, Result
from objrec_ros.settings import Settings

_PUBLISHED = "published_"


def recipe(settings: Settings) -> str:
    return "3"


def learn(known: KnownObject, settings: Settings, progress: Callable[[float], None]) -> Arrays:
    """Both detectors, so that `rbf.as_published` needs no library of its own."""
    published = train_as_published(known.pictures)
    return train(known.pictures, progress) | {_PUBLISHED + name: array for name, array in published.items()}


class RbfDetector:
    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self._names, self._min_score = [known.name for known in objects], settings.min_box_score
        self._searches = [_search(known.parts["rbf"], settings) for known in objects]
        if isinstance(first := self._searches[0], Search):
            first.compile()

    def detect(self, frame: Frame) -> Result:
        began = time.perf_counter()
        if not frame.images:
            return Result(frame.stamp_ns, frame.frame_id, (), 0.0)
        found, response = self.find(Pyramid(frame.images[0].pixels), self._min_score)
        kept = best_apart(np.reshape([each.box for each in found], (-1, 4)), np.array([e.score for e in found]), 0.4)
        objects = tuple(found[index] for index in kept)
        return Result(
            frame.stamp_ns, frame.frame_id, objects, time.perf_counter() - began, extras={"response": response}
        )

    def find(self, image: Pyramid, min_score: float) -> tuple[list[Detection], Array]:
        """Each object's detections, which may overlap another's, and the response map of the likeliest object."""
        shares = in_slices(
            lambda part: [search.find(image, min_score) for search in self._searches[part]], len(self._searches)
        )
        answers = [answer for share in shares for answer in share]
        found = []
        for name, search, (places, scores, _) in zip(self._names, self._searches, answers, strict=True):
            if scores.max(initial=-1) < min_score:
                continue
            boxes = search.window.boxes(places)
            found += [
                Detection(
                    name,
                    float(scores[index]),
                    tuple(boxes[index].tolist()),
                    scale=float(np.exp(places[index, 3])),
                    rotation=float(places[index, 2]),
                )
                for index in best_apart(boxes, scores, 0.2)
                if scores[index] >= min_score
            ]
        return found, max(answers, key=lambda answer: answer[1].max(initial=0))[2]


def _search(learned: Arrays, settings: Settings) -> Search | PublishedSearch:
    if not settings.rbf.as_published:
        return Search(learned, settings.rbf)
    own = {name.removeprefix(_PUBLISHED): array for name, array in learned.items() if name.startswith(_PUBLISHED)}
    return PublishedSearch(own)
