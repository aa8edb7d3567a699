import subprocess
import venv
from pathlib import Path

import pytest

from objrec_ros.requirements import for_any_python

ROOT = Path(__file__).parents[1]


def listed(folder, installer):
    """In a Python whose NumPy and OpenCV were put there by this installer."""
    venv.create(folder)
    packages = next(folder.glob("lib/*/site-packages"))
    for module, version in (("numpy", "1.21.5"), ("cv2", "4.5.4")):
        (packages / f"{module}.py").write_text(f"__version__ = '{version}'")
        (record := packages / f"{module}-{version}.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {module}\nVersion: {version}\n")
        (record / "top_level.txt").write_text(module)
        (record / "INSTALLER").write_text(installer)
    command = [folder / "bin" / "python", "-m", "objrec_ros.requirements"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.splitlines()


@pytest.mark.parametrize("installer", ["", "debian", "conda"])
def test_a_distributions_numpy_and_opencv_are_kept(tmp_path, installer):
    others = [each for each in for_any_python() if not each.startswith(("numpy", "opencv"))]
    assert listed(tmp_path, installer) == ["numpy==1.21.5", *others]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_what_pip_installed_is_left_to_pip(tmp_path, installer):
    assert listed(tmp_path, installer) == for_any_python()
