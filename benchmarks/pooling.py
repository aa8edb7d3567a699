"""Depth alone, three cameras alone, and both pooled, on the same frames.

A BOP folder needs rectified grey views in left/, right/ and top/ beside depth/, from the depth camera's place and
80 mm to its right and above it. Errors are then taken up to the data set's symmetries.
"""

import json
import time
from dataclasses import replace

import numpy as np

from benchmarks.cases import arguments, cases, recognizer_for
from objrec_ros.evaluation.bop import DataSet, Model
from objrec_ros.evaluation.pose_errors import RIGHT, mssd
from objrec_ros.fitting.symmetries import in_mesh_frame
from objrec_ros.recognizer import Recognizer


def main() -> None:
    parser = arguments(__doc__)
    parser.set_defaults(method=["spin", "boundary"])
    options = parser.parse_args()
    pooled = recognizer_for(options)
    trials, data = list(cases(options, pooled, clutter=2)), options.bop and DataSet(options.bop)

    for methods in (*((method,) for method in options.method), tuple(options.method)):
        recognizer = Recognizer(pooled.objects, replace(pooled.settings, method=methods))
        errors, reported, seconds = [], 0, 0.0
        for case in trials:
            began = time.process_time()
            objects = recognizer.detect(case.frame).objects
            seconds, reported = seconds + time.process_time() - began, reported + len(objects)
            for known, truth in zip(case.objects, case.scene.world_from_object, strict=True):
                symmetry, off = in_mesh_frame(known), []
                for pose in (found.frame_from_object for found in objects if found.name == known.name):
                    model = data.model(known.name) if data else Model(known.mesh, known.mesh.diameter, np.eye(4)[None])
                    off.append(mssd(model, pose, truth if data else symmetry.nearest(truth, pose)))
                if off and min(off) < RIGHT:
                    errors.append(min(off) * model.diameter)
        figures = {
            "recall": len(errors) / sum(len(case.objects) for case in trials),
            "precision": len(errors) / max(reported, 1),
            "median MSSD mm": 1000 * np.median(errors),
            "CPU seconds a frame": seconds / len(trials),
        }
        print(json.dumps({"method": "+".join(methods)} | {name: round(each, 3) for name, each in figures.items()}))


if __name__ == "__main__":
    main()
