"""The ideal pinhole camera. Lens distortion is removed where images enter."""

from dataclasses import dataclass

import numpy as np

from objrec_ros.arrays import Array


@dataclass(frozen=True)
class Camera:
    """Pixel centres lie at whole coordinates; z is forward, x right and y down."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_matrix(cls, matrix: Array, width: int, height: int) -> "Camera":
        (fx, _, cx), (_, fy, cy) = np.asarray(matrix, float)[:2, :3].tolist()
        return cls(int(width), int(height), fx, fy, cx, cy)

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def intrinsics(self) -> tuple[float, float, float, float]:
        return float(self.fx), float(self.fy), float(self.cx), float(self.cy)

    def project(self, points: Array) -> Array:
        """Column and row of each point."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self, columns: Array, rows: Array) -> Array:
        """The points at z = 1 behind these pixels."""
        x, y = np.broadcast_arrays((columns - self.cx) / self.fx, (rows - self.cy) / self.fy)
        return np.stack([x, y, np.ones_like(x)], axis=-1)

    def pixel_rays(self) -> Array:
        return self.rays(np.arange(self.width), np.arange(self.height)[:, None])

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of the same picture after `cv2.resize`."""
        x, y = width / self.width, height / self.height
        return Camera(width, height, self.fx * x, self.fy * y, (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5)
