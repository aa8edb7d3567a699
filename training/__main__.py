"""`python -m training` rewrites the ranker's and the verifier's weights. It takes about twenty minutes of CPU."""

from pathlib import Path

import numpy as np
from rich.progress import track
from scipy.special import expit

from objrec_ros import surface
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.surface.rivals import Rivalry
from training.cases import SHAPES, make_cases, make_shape
from training.examples import examples
from training.networks import fit_ranker, fit_verifier

_SCENES, _HELD_OUT = 1200, 80


def main() -> None:
    shapes = [learn(KnownObject("shape", make_shape(seed)), ["spin"]) for seed in track(range(SHAPES), "Learning")]
    found = [examples(shapes, case) for seed in track(range(_SCENES), "Searching") for case in make_cases(shapes, seed)]
    ranked, searches = zip(*(each for each in found if len(each[1].cues)), strict=True)
    trained, held_out = searches[: -2 * _HELD_OUT], searches[-2 * _HELD_OUT :]
    verifier = fit_verifier(trained)
    for name, weights in (verifier._asdict() | {"ranker": fit_ranker(ranked[::2])}).items():
        np.savez(Path(surface.__file__).parent / f"{name}.npz", **weights)

    scores = np.concatenate([verifier.log_odds(each.cues, Rivalry(each.hypotheses, each.claims)) for each in held_out])
    right, wrong = np.hstack([(each.right, each.wrong) for each in held_out])
    for low, high in ((0.1, 0.3), (0.3, 0.6), (0.6, 0.8), (0.8, 0.95), (0.95, 1.0)):
        judged = right[(expit(scores) > low) & (expit(scores) <= high) & (right | wrong)]
        print(f"scored {low} to {high}: {judged.mean():.2f} of {len(judged)} held-out poses are right")


if __name__ == "__main__":
    main()
