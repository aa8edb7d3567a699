"""BOP's recalls, precision, and the rows of BOP's results file."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from objrec_ros.arrays import Array
from objrec_ros.evaluation.bop import DataSet, Sample, object_number
from objrec_ros.evaluation.pose_errors import RIGHT, SHARES, mspd, mssd, vsd
from objrec_ros.frame import View
from objrec_ros.results import Result

CSV_HEADINGS = ("scene_id", "im_id", "obj_id", "score", "R", "t", "time")
_PIXELS = np.arange(1, 11) * 5.0
_COUNTS = ("targets", "vsd", "mssd", "mspd", "reported", "right")


class Scores:
    def __init__(self, data: DataSet) -> None:
        self._data = data
        self._counts: dict[str, Array] = defaultdict(lambda: np.zeros(len(_COUNTS)))

    def add(self, sample: Sample, sensed: View, result: Result) -> None:
        """As in BOP, recall takes only as many of an object's best poses as it has targets. Precision takes all."""
        ranked = sorted(result.objects, key=lambda found: -found.score)
        for name in {instance.name for instance in sample.truth} | {found.name for found in ranked}:
            poses = [pose for found in ranked if found.name == name and (pose := found.frame_from_object) is not None]
            truths = [instance for instance in sample.truth if instance.name == name]
            targets = [instance.camera_from_object for instance in truths if instance.is_target]
            counts = self._counts[name]
            counts += (len(targets), 0, 0, 0, len(poses), 0)
            if not (poses and truths):
                continue
            model, best = self._data.model(name), poses[: len(targets)]
            surface = np.array([[mssd(model, pose, each.camera_from_object) for each in truths] for pose in poses])
            counts[-1] += _matches(surface, RIGHT)
            if not targets:
                continue
            surface = surface[: len(best), [instance.is_target for instance in truths]]
            projected = np.array([[mspd(model, pose, true, sensed.camera) for true in targets] for pose in best])
            visible = np.array([[vsd(model, pose, true, sensed) for true in targets] for pose in best])
            counts[1:4] += (
                np.mean([_matches(errors, share) for errors in np.moveaxis(visible, 2, 0) for share in SHARES]),
                np.mean([_matches(surface, share) for share in SHARES]),
                np.mean([_matches(projected, pixels) for pixels in _PIXELS]),
            )

    def by_object(self) -> dict[str, dict[str, float | None]]:
        return {name: _figures(counts) for name, counts in sorted(self._counts.items())}

    def total(self) -> dict[str, float | None]:
        return _figures(sum(self._counts.values(), np.zeros(len(_COUNTS))))


def _matches(errors: Array, threshold: float) -> int:
    """Each pose in turn takes the nearest true instance that is still free."""
    free = np.ones(errors.shape[1], bool)
    for row in errors:
        candidates = np.where(free, row, np.inf)
        if candidates.min() < threshold:
            free[np.argmin(candidates)] = False
    return int(np.count_nonzero(~free))


def _figures(counts: Array) -> dict[str, float | None]:
    targets, *found, reported, right = counts.tolist()
    recalls = dict(zip(("ar_vsd", "ar_mssd", "ar_mspd", "ar"), (*found, sum(found) / 3), strict=True))
    return {
        "targets": int(targets),
        **{name: count / targets if targets else None for name, count in recalls.items()},
        "reported": int(reported),
        "precision": right / reported if reported else None,
    }


def csv_rows(sample: Sample, result: Result) -> Iterator[tuple[object, ...]]:
    for found in result.objects:
        if (pose := found.frame_from_object) is not None and (number := object_number(found.name)) is not None:
            rotation, millimetres = (" ".join(map(str, each.flat)) for each in (pose[:3, :3], pose[:3, 3] * 1000))
            yield sample.scene, sample.image, number, found.score, rotation, millimetres, result.seconds
