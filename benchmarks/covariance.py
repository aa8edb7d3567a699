"""Reported covariances against true errors.

For honest Gaussian ones, 95% of errors lie within the 95% ellipsoid and the deviation ratios are 1; a ratio below 1
means that the errors are smaller than reported.
"""

import json

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats import chi2, spearmanr

from benchmarks.cases import arguments, cases, match, recognizer_for


def main() -> None:
    options = arguments(__doc__).parse_args()
    recognizer, errors, covariances = recognizer_for(options), [], []
    for case in cases(options, recognizer, clutter=3):
        for found in recognizer.detect(case.frame).objects:
            if matched := match(found, case.objects, case.scene.world_from_object):
                truth, pose = matched[1], found.frame_from_object
                turn = Rotation.from_matrix(pose[:3, :3] @ truth[:3, :3].T).as_rotvec()
                errors.append([*(pose[:3, 3] - truth[:3, 3]), *turn])
                covariances.append(found.covariance)
    report: dict[str, object] = {"poses": len(errors)}
    for name, axes, unit in (
        ("position mm", slice(3), 1000),
        ("turn degrees", slice(3, 6), 180 / np.pi),
        ("pose", slice(6), 0),
    ):
        error, (variances, ways) = np.array(errors)[:, axes], np.linalg.eigh(np.array(covariances)[:, axes, axes])
        along = np.einsum("nij,ni->nj", ways, error)
        squared, size = np.sum(along**2 / variances, axis=1), error.shape[1]
        report[name] = {
            "within 95%": round(np.mean(squared < chi2.ppf(0.95, size)), 3),
            "deviation ratio": round(np.sqrt(np.median(squared) / chi2.median(size)), 2),
        }
        if unit:
            fixed = variances < 1
            report[name] |= {
                "median error": round(unit * np.median(np.linalg.norm(error, axis=1)), 2),
                "rank correlation": round(spearmanr(np.abs(along[fixed]), variances[fixed])[0], 2),
            }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
