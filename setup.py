"""For `pip install`: the `objrec` command and the Python API, with no ROS. colcon uses CMakeLists.txt."""

import os
from pathlib import Path
from runpy import run_path
from xml.etree import ElementTree

from setuptools import find_packages, setup

here = Path(__file__).parent
manifest = ElementTree.parse(here / "package.xml")
requirements = run_path(str(here / "objrec_ros" / "requirements.py"))

# A build for `pip install` suits the Python that it goes into, and a wheel that is kept must suit any. pip calls a
# build in the same way for both, so only its own command line tells them apart.
caller = Path(f"/proc/{os.getppid()}/cmdline")
installing = caller.exists() and b"install" in caller.read_bytes().split(b"\0")

setup(
    name="objrec_ros",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["objrec_ros*"]),
    package_data={"": ["*.npz"], "objrec_ros": ["definitions/*/*.msg"]},
    install_requires=requirements["for_this_python" if installing else "for_any_python"](),
    entry_points={"console_scripts": ["objrec = objrec_ros.cli.main:main"]},
)
