"""Several nodes under namespaces: ros2 launch objrec_ros cell.launch.py cell:=my_cell.yaml [machine:=NAME]"""

from pathlib import Path

import yaml

from objrec_ros.nodes.launching import CONFIG, arguments, description, nodes

ARGUMENTS = {
    "cell": (str(CONFIG / "cell.yaml"), "File that lists the nodes."),
    "machine": ("", "Start only the entries of this machine; empty for all."),
    "library": ("", "Library of the entries that name none."),
}


def build(values):
    actions = []
    for namespace, entry in yaml.safe_load(Path(values["cell"]).expanduser().read_bytes()).items():
        given = {name: str(value) for name, value in entry.items()}
        kind, machine = given.pop("node", ""), given.pop("machine", "")
        if unknown := given.keys() - arguments(kind).keys():
            raise ValueError(f"{values['cell']}: {namespace} has no argument {', '.join(unknown)}")
        if values["machine"] in ("", machine):
            actions += nodes(kind, {"namespace": namespace, "library": values["library"], **given})
    if not actions:
        raise ValueError(f"{values['cell']} has no entry for machine {values['machine']!r}")
    return actions


def generate_launch_description():
    return description(ARGUMENTS, build)
