"""The libraries that this package needs. `python -m objrec_ros.requirements` prints them, to suit that Python.

This runs before any of them is installed, and `setup.py` runs it alone, so it imports the standard library only.
"""

import os
import subprocess
import sys

_NUMPY, _OPENCV = "numpy>=1.21", "opencv-python-headless>=4.5"
_OTHERS = (
    "numba>=0.57,!=0.58.0",  # that release accepts NumPy 1.21, and then refuses to import
    'open3d-cpu>=0.18; sys_platform == "linux" and platform_machine == "x86_64"',
    'open3d>=0.18; sys_platform != "linux" or platform_machine != "x86_64"',
    "pillow>=9",
    "pyyaml>=5.4",
    "rich>=12",
    "rosbags>=0.11.9",
    "scipy>=1.8",
    "threadpoolctl>=3.5",
    "typer>=0.12",
)
# Prints a module's version if it is there, and neither pip nor uv put it there.
_PROBE = """
import importlib, importlib.metadata as metadata, sys
version = importlib.import_module(sys.argv[1]).__version__
owners = metadata.packages_distributions().get(sys.argv[1], [])
if not any((metadata.distribution(name).read_text("INSTALLER") or "").strip() in ("pip", "uv") for name in owners):
    print(version)
"""


def for_any_python() -> list[str]:
    return [_NUMPY, _OPENCV, *_OTHERS]


def for_this_python() -> list[str]:
    """ROS's binaries are built against the system's NumPy and OpenCV, so pip must neither replace nor shadow them."""
    numpy, opencv = _system_version("numpy"), _system_version("cv2")
    return [f"numpy=={numpy}" if numpy else _NUMPY, *([] if opencv else [_OPENCV]), *_OTHERS]


def _system_version(module: str) -> str:
    # These variables are how pip hides the installed packages from a build.
    outside = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    probe = subprocess.run([sys.executable, "-c", _PROBE, module], env=outside, capture_output=True, text=True)
    return probe.stdout.strip()


if __name__ == "__main__":
    print(*for_this_python(), sep="\n")
