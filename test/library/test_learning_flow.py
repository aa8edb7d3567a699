"""Which parts are learned when. The parts themselves are stand-ins that note each call."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from objrec_ros import learning
from objrec_ros.errors import InputError
from objrec_ros.library.known import KnownObject, Picture
from objrec_ros.library.store import Library
from objrec_ros.methods import PARTS
from objrec_ros.recognizer import Recognizer
from objrec_ros.settings import Settings
from objrec_ros.simulation.solids import box

CUP = KnownObject("cup", box(0.1, 0.1, 0.2))
SPIN = ["shape", "symmetry", "grasps", "surface", "spin"]


@pytest.fixture
def parts(monkeypatch):
    state = SimpleNamespace(learned=[], recipes=dict.fromkeys(PARTS, "1"), meanwhile=[])

    def module(path):
        (part,) = (name for name, each in PARTS.items() if each == path)

        def learn(known, settings, progress):
            state.learned.append(part)
            while state.meanwhile:
                state.meanwhile.pop()()
            return {"pictures": len(known.pictures)}

        return SimpleNamespace(learn=learn, recipe=lambda settings: state.recipes[part])

    monkeypatch.setattr(learning, "import_module", module)
    return state


def sample(grey, box=None):
    return KnownObject("cup", pictures=(Picture(np.full((4, 4), grey, np.uint8), box),))


@pytest.mark.parametrize(("changed", "again"), [("grasps", ["grasps"]), ("surface", ["surface", "spin"]), ("sps", [])])
def test_a_new_recipe_relearns_that_part_and_those_built_on_it(parts, changed, again):
    known = learning.learn(CUP, ["spin"])
    parts.recipes[changed] = "2"
    learning.learn(known, ["spin"])
    assert parts.learned == SPIN + again and not CUP.parts


def test_methods_and_pictures_are_added_to_what_is_there(parts, tmp_path):
    library = Library(tmp_path)
    learning.teach(library, CUP, ["spin"])
    learning.teach(library, KnownObject("cup"), ["sps"])
    for given in (sample(1), sample(2), sample(1, (0, 0, 2, 2))):
        learning.teach(library, given, ["rbf"])
    known = library.load("cup")
    assert parts.learned == [*SPIN, "sps", "rbf", "rbf", "rbf"]
    assert learning.learned_methods(known) == ["spin", "sps", "rbf"]
    assert [(each.pixels[0, 0], each.box) for each in known.pictures] == [(2, None), (1, (0, 0, 2, 2))]


def test_another_mesh_of_the_same_name_must_be_asked_for_and_relearns_every_method(parts, tmp_path):
    library, other = Library(tmp_path), KnownObject("cup", box(0.1, 0.1, 0.3))
    learning.teach(library, CUP, ["spin", "boundary"])
    with pytest.raises(InputError, match="--replace"):
        learning.teach(library, other, ["spin"])
    assert library.load("cup").mesh.extent[2] == 0.2
    learning.teach(library, other, ["spin"], replacing=True)
    assert parts.learned == 2 * [*SPIN, "boundary"] and library.load("cup").mesh.extent[2] == 0.3


def test_overrides_are_kept_and_a_change_relearns(parts, tmp_path):
    library = Library(tmp_path)
    for given in (CUP, KnownObject("cup", overrides={"own": np.ones(1)}), CUP):
        learning.teach(library, given, ["spin"])
    assert parts.learned == 2 * SPIN and list(library.load("cup").overrides) == ["own"]


def test_work_that_another_writer_saved_meanwhile_is_kept(parts, tmp_path):
    library = Library(tmp_path)
    parts.meanwhile.append(lambda: learning.teach(library, replace(sample(1), mesh=CUP.mesh), ["boundary", "rbf"]))
    learning.teach(library, sample(2), ["rbf"])
    known = library.load("cup")
    assert learning.learned_methods(known) == ["boundary", "rbf"]
    assert known.parts["rbf"]["pictures"] == len(known.pictures) == 2


def test_relearning_does_not_bring_back_a_forgotten_object(parts, tmp_path):
    library = Library(tmp_path)
    known = learning.teach(library, CUP, ["spin"])
    parts.recipes["spin"] = "2"
    parts.meanwhile.append(lambda: library.forget("cup"))
    assert not learning.outdated_parts(learning.refreshed(library, known, ["spin"], Settings()), ["spin"], Settings())
    assert library.names() == []


def test_a_method_that_was_not_learned_names_the_cure(parts, tmp_path):
    learning.teach(Library(tmp_path), CUP, ["spin"])
    with pytest.raises(InputError, match=f"run `objrec learn --library {tmp_path} --method sps`"):
        Recognizer(tmp_path, Settings(method=("spin", "sps")))
    with pytest.raises(InputError, match=r"run `objrec learn FOLDER\.\.\. .* --method rbf`"):
        Recognizer(tmp_path, Settings(method=("rbf",)))
