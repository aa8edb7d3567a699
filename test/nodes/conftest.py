import pytest

from objrec_ros.nodes.harness import Session, isolate
from objrec_ros.nodes.stage import Stage

isolate()


@pytest.fixture(scope="session")
def stage():
    return Stage(["bracket", "flange"], clutter=1, seed=1)


@pytest.fixture(scope="session")
def library(stage, tmp_path_factory):
    path = tmp_path_factory.mktemp("library")
    stage.learn(path, ["spin"])
    return path


@pytest.fixture(scope="session")
def depth_frame(stage):
    return stage.frame()


@pytest.fixture
def session():
    with Session() as opened:
        yield opened
