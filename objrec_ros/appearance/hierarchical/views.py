"""Learning: each picture becomes one cell plane in each layer, and changes no other."""

import numpy as np

from objrec_ros.appearance.hierarchical.check import check_plane
from objrec_ros.appearance.hierarchical.lines import Region, lines_in
from objrec_ros.appearance.hierarchical.recognition import distributed_plane
from objrec_ros.appearance.hierarchical.regions import enclosing
from objrec_ros.appearance.pyramid import Pyramid, centre_of
from objrec_ros.appearance.samples import box_of, with_surroundings
from objrec_ros.arrays import Array, Arrays
from objrec_ros.errors import InputError
from objrec_ros.library.known import Picture

_FEWEST_LINES = 20
_AROUND = np.array([np.cos(np.arange(32) * np.pi / 16), np.sin(np.arange(32) * np.pi / 16)])


def learn_view(picture: Picture) -> Arrays:
    """The cell planes, the radius of the view's region in pixels, and its convex outline in radii."""
    picture = with_surroundings(picture)
    box = np.array(box_of(picture), float)
    image, whole = Pyramid(picture.pixels), Region(centre_of(box), float(np.hypot(*box[2:]) / 2))
    region = enclosing(whole.to_image(_lines_in_box(image, whole, box)[:, :2]))
    lines = _lines_in_box(image, region, box)
    outline = lines[(lines[:, :2] @ _AROUND).argmax(axis=0), :2]
    return distributed_plane(lines) | check_plane(lines) | {"radius": np.array(region.radius), "outline": outline}


def _lines_in_box(image: Pyramid, region: Region, box: Array) -> Array:
    lines = lines_in(image, region)
    lines = lines[(np.abs(region.to_image(lines[:, :2]) - centre_of(box)) <= 0.52 * box[2:] + 1).all(axis=1)]
    if len(lines) < _FEWEST_LINES:
        raise InputError("shows hardly any edges. Give a sharper picture, with the object's outline inside it.")
    return lines
