"""Settings of surface point signatures."""

from dataclasses import dataclass

from objrec_ros.settings.declare import setting


@dataclass(frozen=True)
class SpsSettings:
    input: str = setting(
        "image",
        "What the network reads: the whole signature, or its two projections.",
        choices=("image", "projections"),
    )
    output: str = setting(
        "scores",
        "What the network answers: a score for each library signature, or model coordinates.",
        choices=("scores", "coordinates"),
    )
    curvature_threshold: float = setting(0.01, "Curvature above which a point is important.", 0.0, 1.0)
    reach: float = setting(0.6, "Largest distance within a signature, in lengths of the object.", 0.2, 1.0)
    views: int = setting(600, "Rendered views that a network is trained on.", 20, 10000)
    seed: int = setting(0, "Seed of the views and of the network's first weights.", 0, 2**31 - 1)
    acceptance: float = setting(0.02, "A point less likely than this to be on the object is rejected.", 0.0, 1.0)
    measure_scale: bool = setting(True, "Also name a lone object of 0.5 to 2 times the learned size, with its scale.")
