"""Rewrites config/*_node.yaml and the parameter tables of docs/nodes.md from the code.

Run it after changing a setting: ./dev exec python docs/update_reference.py
"""

import re
from pathlib import Path

import yaml

from objrec_ros.settings import Settings
from objrec_ros.settings.loading import declared, flatten
from objrec_ros.settings.nodes import FIXED, NODE_METHODS, BridgeOptions, RecognitionOptions, VisualizerOptions

ROOT = Path(__file__).parents[1]
TABLES = {
    "recognition": [RecognitionOptions(), Settings()],
    "visualizer": [VisualizerOptions()],
    "bridge": [BridgeOptions()],
}
# Every node accepts every setting. Its file leaves out those of methods that it does not usually run.
LEFT_OUT = {
    "depth_node": ("stereo.", "boundary.", "rbf.", "hierarchical."),
    "stereo_node": ("spin.", "sps.", "rbf.", "hierarchical."),
    "appearance_node": ("stereo.", "boundary.", "spin.", "sps."),
}


def as_yaml(value):
    plain = list(value) if isinstance(value, tuple) else value
    return yaml.safe_dump([plain], default_flow_style=True, width=1000).strip()[1:-1]


def entries(groups):
    return [(name, value, declared(type(group))[name]) for group in groups for name, value in flatten(group).items()]


def table(groups):
    rows = ["| Parameter | Default | Allowed | Meaning |", "| --- | --- | --- | --- |"]
    for name, value, entry in entries(groups):
        mark = " (fixed)" if name in FIXED else ""
        rows.append(f"| `{name}`{mark} | `{as_yaml(value)}` | {entry.allowed} | {entry.description} |")
    return "\n".join(rows)


def parameter_file(node):
    lines = [
        f"# The defaults of {node}. Copy this file and change what you need; `objrec detect --params` reads it too."
    ]
    lines += ["/**:", "  ros__parameters:"]
    for name, value, entry in entries([RecognitionOptions(), Settings(method=NODE_METHODS[node])]):
        if not name.startswith(LEFT_OUT[node]):
            unset = "# " if value == () else ""  # ROS cannot read an empty list
            limited = entry.choices or entry.low is not None or entry.high is not None
            lines += ["", f"    # {entry.description}", *[f"    # Allowed: {entry.allowed}."] * bool(limited)]
            lines.append(f"    {unset}{name}: {as_yaml(value)}")
    return "\n".join(lines) + "\n"


def generated():
    """The text that each file should have."""
    manual = ROOT / "docs" / "nodes.md"
    text = re.sub(
        r"(<!-- parameters: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{table(TABLES[found[2]])}\n{found[3]}",
        manual.read_text(),
        flags=re.DOTALL,
    )
    return {manual: text} | {ROOT / "config" / f"{node}.yaml": parameter_file(node) for node in NODE_METHODS}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
