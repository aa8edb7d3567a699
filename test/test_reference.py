import runpy
from pathlib import Path

import pytest

from objrec_ros.settings import Settings
from objrec_ros.settings.loading import read_settings
from objrec_ros.settings.nodes import NODE_METHODS

ROOT = Path(__file__).parents[1]


def test_parameter_files_and_tables_are_those_of_the_code():
    generated = runpy.run_path(str(ROOT / "docs/update_reference.py"))["generated"]()
    stale = [path.name for path, text in generated.items() if path.read_text() != text]
    assert not stale, "run: ./dev exec python docs/update_reference.py"


@pytest.mark.parametrize("node", NODE_METHODS)
def test_each_parameter_file_gives_the_defaults(node):
    assert read_settings(ROOT / f"config/{node}.yaml", node) == Settings(method=NODE_METHODS[node])
