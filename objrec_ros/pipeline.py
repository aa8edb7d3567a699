"""The one flow from a frame to its result: propose, refine, verify, select, report."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np

from objrec_ros.fitting.duplicates import Duplicates
from objrec_ros.fitting.evidence import Evidence, Proposer, Sense
from objrec_ros.fitting.hypotheses import Fits, Hypotheses, pooled
from objrec_ros.fitting.refine import linearise, loosened, refine
from objrec_ros.fitting.select import select
from objrec_ros.frame import Frame
from objrec_ros.library.known import KnownObject
from objrec_ros.methods import METHODS, SENSES
from objrec_ros.report import Reporter
from objrec_ros.results import Result
from objrec_ros.settings import Settings
from objrec_ros.workspace import Workspace

_LONE = "objrec_ros.surface.sps.lone:LoneObjects"
_HOPELESS, _SURE = 0.02, 0.88  # a pose that scores between these gets a second fit
_HOPELESS_RIVAL = -5.0  # log odds
_MOST_DOUBTS, _SECOND_FITS = 5, 3  # places, and poses in each


@dataclass(frozen=True, eq=False)
class Observation:
    frame: Frame
    evidence: dict[str, Evidence]  # by the name of the sense
    began: float


class PoseRecognizer:
    """Finds the objects that have a mesh."""

    def __init__(self, objects: Sequence[KnownObject], settings: Settings) -> None:
        self.objects, self.settings = objects, settings
        self.duplicates = Duplicates(objects)
        self.diameters = self.duplicates.diameters
        methods = [METHODS[name] for name in settings.method if METHODS[name].source == "mesh"]
        needed = {method.sense for method in methods}
        self._senses: dict[str, Sense] = {
            name: resolve_name(code)(objects, settings) for name, code in SENSES.items() if name in needed
        }
        self._proposers: list[tuple[str, Proposer]] = [
            (method.sense, resolve_name(method.finder)(objects, settings)) for method in methods
        ]
        self._lone = None
        if "sps" in settings.method and settings.sps.measure_scale and needed == {"depth"}:
            sps = self._proposers[methods.index(METHODS["sps"])][1]
            self._senses["depth"] = self._lone = resolve_name(_LONE)(objects, settings, self._senses["depth"], sps)
        self._workspace = Workspace(settings.workspace, self.diameters.max())
        self._reporter = Reporter(objects, settings)

    def detect(self, frame: Frame) -> Result:
        seen = self.observe(frame)
        return self.report(seen, self.search(seen))

    def observe(self, frame: Frame) -> Observation:
        began = time.perf_counter()
        limited = self._workspace.limit(frame)
        sensed = {name: sense.observe(limited) for name, sense in self._senses.items()}
        return Observation(frame, {name: each for name, each in sensed.items() if each is not None}, began)

    def search(self, seen: Observation) -> Fits:
        proposals = [
            refine(proposer.propose(evidence), [evidence], evidence.stages, self.duplicates)
            for sense, proposer in self._proposers
            if (evidence := seen.evidence.get(sense)) is not None
        ]
        fits = self.judge(seen, pooled(proposals))
        if self._lone and proposals and (resized := self._lone.corrected(seen.evidence["depth"], fits.hypotheses)):
            return self.judge(seen, resized)
        return fits

    def judge(self, seen: Observation, hypotheses: Hypotheses) -> Fits:
        evidence = list(seen.evidence.values())
        if len(hypotheses) and len(evidence) > 1:
            hypotheses = refine(hypotheses, evidence, evidence[0].stages[-1:], self.duplicates)
        if not len(hypotheses):
            return Fits(hypotheses, np.empty(0), np.empty((0, 6, 6)))
        if "depth" in seen.evidence:
            hypotheses = pooled([hypotheses, self._second_fits(seen, hypotheses)])
        winners, scores = select(hypotheses, evidence, self.settings.min_score)
        return Fits(hypotheses[winners], scores, linearise(hypotheses[winners], evidence, 0.0).hessians)

    def _second_fits(self, seen: Observation, hypotheses: Hypotheses) -> Hypotheses:
        """Loose fits of the doubtful poses, to compete with the tight ones."""
        depth = seen.evidence["depth"]
        leaders, scores = select(hypotheses, [depth], _HOPELESS)
        leaders = leaders[(scores < _SURE) & ~hypotheses.loose[leaders]][:_MOST_DOUBTS]
        if not len(leaders):
            return hypotheses[leaders]
        # A pose's nearest rivals get the same chance, or the wrong way round could win by its second fit alone.
        odds = depth.verify(hypotheses).log_odds
        ranked = np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > _HOPELESS_RIVAL)]
        chosen = [ranked[near[ranked]][:_SECOND_FITS] for near in self.duplicates.in_place(hypotheses)[leaders]]
        return loosened(hypotheses[np.unique(np.concatenate(chosen))], list(seen.evidence.values()), self.diameters)

    def report(self, seen: Observation, fits: Fits, ids: Sequence[int] | None = None) -> Result:
        return self._reporter.result(seen.frame, seen.evidence, fits, ids, seen.began)
