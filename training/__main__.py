"""`python -m training` rewrites the ranker's and the verifier's weights. It takes about ten minutes of CPU."""

from pathlib import Path

import numpy as np
from rich.progress import track
from scipy.special import expit

from objrec_ros import surface
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import random_shape
from objrec_ros.surface.network import forward
from objrec_ros.surface.verifier import network_inputs
from training.cases import make_case
from training.examples import examples, joined
from training.networks import fit

SHAPES, CASES = 100, 600
_HELD_OUT = 6  # every sixth case


def main() -> None:
    shapes = [
        learn(KnownObject(f"shape_{seed}", random_shape(np.random.default_rng(1000 + seed))), ["spin"], Settings())
        for seed in track(range(SHAPES), "Learning shapes")
    ]
    found = [examples(shapes, make_case(shapes, seed)) for seed in track(range(CASES), "Searching scenes")]
    trained = [each for index, each in enumerate(found) if index % _HELD_OUT]
    ranked, verified = (joined(batches) for batches in zip(*trained, strict=True))
    folder = Path(surface.__file__).parent
    np.savez(folder / "ranker.npz", **fit(ranked.inputs, ranked.right, hidden=24, members=1, decay=0.01, epochs=25))
    weights = fit(network_inputs(verified.inputs), verified.right, hidden=32, members=4, decay=0.1, epochs=40)
    np.savez(folder / "verifier.npz", **weights)

    held_out = joined([each[1] for each in found[::_HELD_OUT]])
    scores = expit(forward(weights, network_inputs(held_out.inputs))[:, 0])
    for low, high in ((0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.0)):
        right = held_out.right[(scores > low) & (scores <= high)]
        print(f"scored {low} to {high}: {right.mean():.2f} of {len(right)} held-out poses are right")


if __name__ == "__main__":
    main()
