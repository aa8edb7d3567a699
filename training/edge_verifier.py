"""Fit the weights of boundary/verification.py to simulated scenes, and print them.

The scenes hold the demo parts and random shapes. Each is also judged with its own objects taken out of the library, and
some hold only stretched copies of them, so that the fit sees what a ghost looks like. About ten minutes of CPU time.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from objrec_ros.arrays import Array
from objrec_ros.boundary.evidence import EdgeSense
from objrec_ros.boundary.matching import BoundaryProposer
from objrec_ros.boundary.verification import MERIT, PRESENCE, Findings
from objrec_ros.fitting.duplicates import Duplicates
from objrec_ros.fitting.hypotheses import Hypotheses
from objrec_ros.fitting.refine import refine
from objrec_ros.frame import Frame
from objrec_ros.learning import learn
from objrec_ros.library.known import KnownObject
from objrec_ros.settings import Settings
from objrec_ros.simulation.parts import demo_parts, random_shape
from training.edge_scenes import labelled_frame, lookalike_frame, pose_errors

SETTINGS = Settings(method=("boundary",))
RIGHT, WRONG = 0.15, 0.2  # pose errors in diameters


def library() -> list[KnownObject]:
    rng, meshes = np.random.default_rng(1), list(demo_parts().values())
    for _ in range(9):
        mesh = random_shape(rng)
        meshes.append(mesh.scaled(rng.uniform(0.07, 0.15) / mesh.diameter))
    return [learn(KnownObject(f"part{index}", mesh), ["boundary"], SETTINGS) for index, mesh in enumerate(meshes)]


def examples(
    objects: Sequence[KnownObject], frames: Iterable[tuple[Frame, Hypotheses, Array]]
) -> Iterator[tuple[Findings, Array]]:
    """What was found about each frame's final poses, and their errors."""
    sense, proposer, duplicates = EdgeSense(objects, SETTINGS), BoundaryProposer(objects, SETTINGS), Duplicates(objects)
    for frame, truth, _ in frames:
        evidence = sense.observe(frame)
        assert evidence is not None
        found = refine(proposer.propose(evidence), [evidence], evidence.stages, duplicates)
        ghosts = found[~np.isin(found.objects, truth.objects)]
        for poses in (found, ghosts) if 0 < len(ghosts) < len(found) else (found,):
            errors = pose_errors(objects, poses, truth).min(axis=1, initial=np.inf)
            yield sense.verifier.examine(evidence.images, poses), errors


def table(findings: Findings, names: Iterable[str]) -> Array:
    return np.column_stack([findings.cues[name] for name in names])


def logistic(rows: Array, labels: Array, names: Iterable[str]) -> tuple[dict[str, float], float]:
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    fit = LogisticRegression(max_iter=500).fit((rows - mean) / spread, labels)
    weights = fit.coef_[0] / spread
    return dict(zip(names, weights.round(2).tolist(), strict=True)), round(float(fit.intercept_[0] - weights @ mean), 2)


def print_weights(seen: Sequence[tuple[Findings, Array]]) -> None:
    differences = []
    for findings, errors in seen:
        right, wrong = np.nonzero(findings.rivals & (errors < RIGHT)[:, None] & (errors > WRONG))
        differences.append(table(findings, MERIT)[right] - table(findings, MERIT)[wrong])
    pairs = np.vstack(differences)
    merit, _ = logistic(np.vstack([pairs, -pairs]), np.arange(2 * len(pairs)) < len(pairs), MERIT)
    rows, labels = [], []
    for findings, errors in seen:
        winners = (findings.lead(merit) > 0) & ((errors < RIGHT) | (errors > WRONG))
        rows.append(table(findings, PRESENCE)[winners])
        labels.append(errors[winners] < RIGHT)
    presence, bias = logistic(np.vstack(rows), np.concatenate(labels), PRESENCE)
    print(f"PRESENCE = {presence}\nPRESENCE_BIAS = {bias}\nMERIT = {merit}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m training.edge_verifier", description=__doc__)
    parser.add_argument("--scenes", type=int, default=48, help="with the objects; a quarter as many more hold copies")
    scenes, objects = parser.parse_args().scenes, library()
    frames = [labelled_frame(objects, np.random.default_rng([seed, len(objects)])) for seed in range(scenes)]
    frames += [lookalike_frame(objects, np.random.default_rng([seed, 0])) for seed in range(scenes // 4)]
    print_weights(list(examples(objects, frames)))


if __name__ == "__main__":
    main()
