"""Each setting is declared once, with its default, range and description."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any


def setting(
    default: Any, description: str, low: float | None = None, high: float | None = None, choices: Sequence[str] = ()
) -> Any:
    """A dataclass field. For a tuple, the range or the choices hold for each item."""
    return field(default=default, metadata={"description": description, "low": low, "high": high, "choices": choices})
