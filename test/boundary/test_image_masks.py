import cv2
import numpy as np
import pytest
from cards import CAMERA, L_RIG, compare, paint, photograph, scattered_cards

from objrec_ros.boundary.stereo import reconstruct
from objrec_ros.errors import InputError
from objrec_ros.frame import Frame
from objrec_ros.geometry.poses import inverse, transform
from objrec_ros.settings.arm import WorkspaceSettings
from objrec_ros.settings.stereo import StereoSettings
from objrec_ros.workspace import Workspace

CARDS = scattered_cards()[6:]
FINGER = [(np.array([(-0.06, -0.07, 0.35), (-0.03, -0.06, 0.35), (-0.04, 0.02, 0.35), (-0.07, 0.01, 0.35)]), 230)]


def test_masks_hide_a_finger_and_leave_no_boundary_of_their_own(tmp_path):
    paths = {}
    for name, pose in zip(("left_mask", "right_mask", "third_mask"), L_RIG, strict=True):
        outline = CAMERA.project(transform(inverse(pose), FINGER[0][0]))
        paths[name] = str(tmp_path / f"{name}.png")
        cv2.imwrite(paths[name], cv2.erode(paint([(outline, 0)], 400, 300, 255, noise=0), np.ones((7, 7))))
    frame = Frame(images=tuple(photograph(CARDS + FINGER, L_RIG)))
    masked = Workspace(WorkspaceSettings(**paths), 0.1).limit(frame)
    plain, hidden = (reconstruct(each.images, StereoSettings(edge_strength=3)).points for each in (frame, masked))
    assert compare(plain, FINGER)[1] > 0.9
    distances, covered = compare(hidden, CARDS)
    assert distances.max() < 0.008 and covered > 0.9


def test_a_mask_on_a_transparent_ground_is_refused(tmp_path):
    picture, path = np.zeros((300, 400, 4), np.uint8), str(tmp_path / "mask.png")
    picture[:50, :50, 3] = 255
    cv2.imwrite(path, picture)
    with pytest.raises(InputError, match=r"left_mask.* is all black"):
        Workspace(WorkspaceSettings(left_mask=path), 0.1)
