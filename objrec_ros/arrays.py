"""Names for array types."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Pose = NDArray[Any]  # 4x4, or a stack of them; `a_from_b` takes coordinates in frame b to frame a
