"""For `pip install`: the `objrec` command and the Python API, with no ROS. colcon uses CMakeLists.txt."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

# Prints a module's version if it is there, and neither pip nor uv put it there.
_PROBE = """
import importlib, importlib.metadata as metadata, sys
version = importlib.import_module(sys.argv[1]).__version__
owners = metadata.packages_distributions().get(sys.argv[1], [])
if not any((metadata.distribution(name).read_text("INSTALLER") or "").strip() in ("pip", "uv") for name in owners):
    print(version)
"""


def system_version(module: str) -> str:
    """ROS's binaries are built against the system's NumPy and OpenCV, so pip must neither replace nor shadow them."""
    # These variables are how pip hides the installed packages from a build.
    outside = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    probe = subprocess.run([sys.executable, "-c", _PROBE, module], env=outside, capture_output=True, text=True)
    return probe.stdout.strip()


numpy_version = system_version("numpy")
manifest = ElementTree.parse(Path(__file__).with_name("package.xml"))

setup(
    name="objrec_ros",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["objrec_ros*"]),
    package_data={"": ["*.json", "*.npy", "*.npz", "*.yaml"], "objrec_ros": ["definitions/*/*.msg"]},
    install_requires=[
        f"numpy=={numpy_version}" if numpy_version else "numpy>=1.21",
        *([] if system_version("cv2") else ["opencv-python-headless>=4.5"]),
        "numba>=0.57,!=0.58.0",  # that release accepts NumPy 1.21, and then refuses to import
        'open3d-cpu>=0.18; sys_platform == "linux" and platform_machine == "x86_64"',
        'open3d>=0.18; sys_platform != "linux" or platform_machine != "x86_64"',
        "pillow>=9",
        "pyyaml>=5.4",
        "rich>=12",
        "rosbags>=0.11.9",
        "scikit-learn>=1.1",
        "scipy>=1.8",
        "threadpoolctl>=3.5",
        "typer>=0.12",
    ],
    entry_points={"console_scripts": ["objrec = objrec_ros.cli.main:main"]},
)
