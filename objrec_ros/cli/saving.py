"""Files that commands write, with their folders."""

from pathlib import Path
from typing import TYPE_CHECKING

from objrec_ros.errors import concerning

if TYPE_CHECKING:
    from objrec_ros.arrays import Array


def save(path: Path, content: bytes) -> None:
    with concerning(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    with concerning(path):
        path.write_bytes(content)


def save_png(path: Path, picture: "Array") -> None:
    """`cv2.imwrite` would fail without saying why."""
    import cv2

    save(path, cv2.imencode(".png", picture)[1].tobytes())
