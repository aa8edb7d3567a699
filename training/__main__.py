"""`python -m training` rewrites the weights of the networks that judge poses in depth. It needs PyTorch."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from objrec_ros.surface.network import SHIPPED, Networks, shipped
from objrec_ros.surface.verifier import first_looks, log_odds
from training.cache import SHAPES, learned_shape, prepare, ranked, searched, stored
from training.examples import Examples, Finalists, joined
from training.fitting import Plausible, fit_judge, fit_ranker, fit_screen

_HELD_OUT, _TRAINED, _RANKED = range(150), range(150, 5000), range(5000, 5400)  # the seeds of scenes
_JUDGES = 3


def main() -> None:
    prepare(learned_shape, range(SHAPES), "Learning shapes")
    prepare(ranked, _RANKED, "Ranking")
    ranker = fit_ranker(joined([each for seed in _RANKED for each in stored(ranked, seed)]))
    ship(shipped()._replace(ranker=ranker))
    prepare(searched, [*_HELD_OUT, *_TRAINED], "Searching")
    screen = fit_screen(joined([_judged(found) for found in _finalists(_TRAINED)]))
    frames = [frame for found in _finalists(_TRAINED) if len((frame := Plausible.of(found, screen)).cues)]
    ship(Networks(ranker, screen, [fit_judge(frames, seed) for seed in range(_JUDGES)]))
    print_calibration()


def ship(networks: Networks) -> None:
    groups = {f"judge{number}": judge for number, judge in enumerate(networks.judges)}
    groups["rough"] = {"ranker": networks.ranker, "screen": networks.screen}
    arrays = {
        f"{group}.{name}.{part}": array.astype(np.float32 if group == "rough" else np.float16)
        for group, members in groups.items()
        for name, weights in members.items()
        for part, array in weights.items()
    }
    np.savez(SHIPPED, **arrays)
    shipped.cache_clear()


def _finalists(seeds: range) -> Iterator[Finalists]:
    return (found for seed in seeds for found in stored(searched, seed))


def _judged(found: Finalists) -> Examples:
    return Examples(found.cues[found.right | found.wrong], found.right[found.right | found.wrong])


def print_calibration() -> None:
    held_out, networks = list(_finalists(_HELD_OUT)), shipped()
    odds = [log_odds(networks, *first_looks(networks, each.cues, each.maps), each.rivalry.pairs) for each in held_out]
    scores = expit(np.concatenate(odds))
    right, wrong = np.hstack([(each.right, each.wrong) for each in held_out])
    for low, high in ((0.1, 0.3), (0.3, 0.6), (0.6, 0.8), (0.8, 0.95), (0.95, 1.0)):
        judged = right[(scores > low) & (scores <= high) & (right | wrong)]
        print(f"scored {low} to {high}: {judged.mean():.2f} of {len(judged)} held-out poses are right")


if __name__ == "__main__":
    main()
