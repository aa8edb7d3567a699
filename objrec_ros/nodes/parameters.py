"""A node's parameters, declared from the dataclasses that hold them."""

import logging
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from objrec_ros.errors import InputError
from objrec_ros.settings.loading import Declared, declared, flatten, updated

_log = logging.getLogger(__name__)


def declare(node: Node, defaults: Sequence[Any], fixed: Collection[str], apply: Callable[..., None]) -> list[Any]:
    """The dataclasses with the user's values. `apply` gets them all on each change, and may raise `InputError`."""
    # rclpy has no public way to see the values that were given for undeclared names.
    given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
    names = [name for group in defaults for name in flatten(group)]
    for name in sorted(given.keys() - names):
        _report_unknown(node, name, names)
    groups = _with_values(defaults, given)
    for group in groups:
        entries = declared(group.__class__)
        for name, value in flatten(group).items():
            descriptor = _descriptor(entries[name], name in fixed)
            start = list(value) if isinstance(value, tuple) else value
            node.declare_parameter(name, start, descriptor, ignore_override=True)

    def on_change(parameters: list[Any]) -> SetParametersResult:
        try:
            changed = _with_values(groups, {each.name: each.value for each in parameters})
            apply(*changed)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        groups[:] = changed
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_change)
    return list(groups)


def _with_values(groups: Sequence[Any], values: Mapping[str, Any]) -> list[Any]:
    return [updated(group, {name: values[name] for name in values if name in flatten(group)}) for group in groups]


def _report_unknown(node: Node, name: str, names: list[str]) -> None:
    """A near miss stops the node. Anything else may be meant for another node that reads the same file."""
    if node.has_parameter(name) or name.startswith("qos_overrides."):
        return
    if name not in declared() and (likely := get_close_matches(name, [*names, "use_sim_time"], 1, 0.8)):
        raise InputError(f"there is no parameter {name!r}: did you mean {likely[0]!r}?")
    _log.warning(f"there is no parameter {name!r}, so its value is ignored")


def _descriptor(entry: Declared, fixed: bool) -> ParameterDescriptor:
    # The type is checked here and not by rclpy, which takes neither 1 for 1.0 nor one method for a list of them.
    descriptor = ParameterDescriptor(
        description=entry.description, additional_constraints=entry.allowed, read_only=fixed, dynamic_typing=True
    )
    if entry.low is not None and isinstance(entry.default, float):
        high = sys.float_info.max if entry.high is None else entry.high
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(entry.low), to_value=float(high))]
    elif entry.low is not None and isinstance(entry.default, int):
        high = sys.maxsize if entry.high is None else entry.high
        descriptor.integer_range = [IntegerRange(from_value=int(entry.low), to_value=int(high), step=1)]
    return descriptor
