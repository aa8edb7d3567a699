from dataclasses import replace

import cv2
import numpy as np
import pytest
from driver_messages import CAMERA, HEAD, INFO, grey_at, millimetres, view_of
from scipy.spatial.transform import Rotation

from objrec_ros.errors import InputError
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import make_pose
from objrec_ros.sensors.assembler import Assembler
from objrec_ros.sensors.calibration import read_calibration
from objrec_ros.sensors.recording import header, image_message, info_message, tf_message
from objrec_ros.settings import Settings

YAML = """image_width: 160
image_height: 120
camera_matrix: {rows: 3, cols: 3, data: [150, 0, 81, 0, 152, 58.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-3, 0, 0, 0]}
"""
TURN = Rotation.from_euler("y", -8, degrees=True).as_matrix()


def pattern(rays):
    return (128 + 100 * np.sin(9 * rays[..., 0]) * np.cos(7 * rays[..., 1])).round().astype(np.uint8)


def test_binning_and_a_region_of_interest_keep_each_pixel_on_its_ray():
    roi = replace(INFO.roi, x_offset=20, y_offset=10, width=120, height=90)
    image = image_message(HEAD, np.ones((30, 60), np.uint16))
    camera = view_of(image, replace(INFO, binning_x=2, binning_y=3, roi=roi)).camera
    binned_rays = CAMERA.pixel_rays()[10:100, 20:140].reshape(30, 3, 60, 2, 3).mean(axis=(1, 3))
    np.testing.assert_allclose(camera.pixel_rays(), binned_rays, atol=1e-12)


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", [-0.25, 0.08, 0.002, -0.003, 0.0]),
        ("rational_polynomial", [0.3, -0.1, 0.002, 0.001, 0.01, 0.6, -0.05, 0.02]),
        ("equidistant", [0.02, -0.01, 0.003, 0.0]),
        ("equidistant", [0.0, 0.0, 0.0, 0.0, 0.0]),
    ],
)
def test_raw_images_become_those_of_an_ideal_camera(model, d):
    pixels = np.dstack(np.meshgrid(np.arange(160.0), np.arange(120.0))).reshape(-1, 1, 2)
    undistort = cv2.fisheye.undistortPoints if model == "equidistant" else cv2.undistortPoints
    rays = undistort(pixels, CAMERA.matrix, np.array(d[:4] if model == "equidistant" else d)).reshape(120, 160, 2)
    info = replace(INFO, distortion_model=model, d=np.array(d), p=INFO.p * 0.9)
    view = view_of(image_message(HEAD, pattern(rays)), info, "camera", raw=True)
    ideal = pattern(view.camera.pixel_rays()).astype(int)
    assert np.abs(pattern(rays) - ideal).max() > 15
    np.testing.assert_allclose(view.pixels, ideal, atol=2)


def test_rectified_images_use_p_and_no_distortion():
    rectified = Camera(160, 120, 140.0, 140.0, 77.0, 61.0)
    info = replace(INFO, d=np.full(5, 0.1), p=info_message(HEAD, rectified).p)
    view = view_of(image_message(HEAD, millimetres()), info)
    assert view.camera == rectified
    np.testing.assert_allclose(view.pixels, millimetres() / 1000, atol=1e-6)


def test_unset_p_and_r_fall_back_on_k():
    info = replace(INFO, p=np.zeros(12), r=np.zeros(9), distortion_model="Brown Conrady")
    assert view_of(image_message(HEAD, millimetres()), info).camera == CAMERA


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"k": np.zeros(9)}, "k has no focal length"),
        ({"k": np.full(9, np.nan)}, "NaN"),
        ({"width": 640, "height": 480, "binning_x": 2, "binning_y": 2}, "is for 640x480 pixels, which fits neither"),
    ],
)
def test_a_useless_calibration_is_refused_by_name(change, cause):
    assembler = Assembler(["camera"], Settings())
    assembler.add_info("camera", replace(INFO, **change), "/cam/camera_info")
    assert assembler.add_image("camera", grey_at(1)) + assembler.finish() == []
    (problem,) = assembler.problems
    assert problem.startswith("/cam/camera_info: ") and cause in problem


def rig(right_info, right_frame="optical", left_from_right=None, left_info=INFO, raw=False):
    assembler = Assembler(["left", "right"], Settings(images_are="raw" if raw else "rectified"))
    if left_from_right is not None:
        assembler.add_transforms(tf_message(header(0, "optical"), {right_frame: left_from_right}), static=True)
    assembler.add_info("left", left_info)
    assembler.add_info("right", right_info)
    assembler.add_image("left", grey_at(1), "/left/image")
    captures = assembler.add_image("right", grey_at(1, right_frame), "/right/image") + assembler.finish()
    return captures[0].frame().images[1].frame_from_camera if captures else next(iter(assembler.problems))


@pytest.mark.parametrize(("in_p", "in_tf"), [(True, False), (False, True), (True, True)])
def test_the_baseline_counts_once(in_p, in_tf):
    truth = make_pose(translation=(0.08, 0, 0))
    found = rig(info_message(HEAD, CAMERA, (0.08 * in_p, 0, 0)), "right_optical", truth if in_tf else None)
    np.testing.assert_allclose(found, truth, atol=1e-12)


def test_a_raw_verging_pair_is_the_same_from_tf_and_from_stereo_calibration():
    truth = make_pose(TURN, (0.1, 0.004, 0.01))
    back = np.linalg.inv(truth)
    k, d = CAMERA.matrix, np.zeros(5)
    r1, r2, p1, p2, *_ = cv2.stereoRectify(k, d, k, d, (160, 120), back[:3, :3].copy(), back[:3, 3:].copy())
    left, right = (replace(INFO, r=r.ravel(), p=p.ravel()) for r, p in ((r1, p1), (r2, p2)))
    np.testing.assert_allclose(rig(right, left_info=left, raw=True), truth, atol=1e-9)
    np.testing.assert_allclose(rig(INFO, "right_optical", truth, raw=True), truth, atol=1e-9)


def test_impossible_rigs_are_named():
    assert "/right/image: zero baseline" in rig(INFO)
    assert "zero baseline in p" in rig(INFO, "right_optical")
    assert "wrong sign" in rig(info_message(HEAD, CAMERA, (-0.08, 0, 0)))
    assert "swapped" in rig(INFO, left_info=info_message(HEAD, CAMERA, (0.08, 0, 0)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_calibration_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "camera.yaml").write_bytes(YAML.replace("\n", "\r\n").encode(encoding))
    calibration = read_calibration(tmp_path / "camera.yaml")
    assert calibration.rectified == CAMERA and calibration.distortion == (-0.1, 0.001, 0, 0, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "expected lines"), ("a: 1", "has no 'image_width'"), (YAML.replace("58.5", "58,5"), "malformed")],
)
def test_bad_calibration_files_are_named(tmp_path, text, cause):
    (tmp_path / "camera.yaml").write_text(text)
    with pytest.raises(InputError, match=f"camera.yaml: .*{cause}"):
        read_calibration(tmp_path / "camera.yaml")


def test_an_image_waits_for_the_region_of_interest_of_its_own_stamp():
    assembler, captures = Assembler(["camera"], Settings()), []
    for seconds, x_offset in enumerate((10, 10, 50), 1):
        image, roi = grey_at(seconds), replace(INFO.roi, x_offset=x_offset, width=160, height=120)
        info = replace(INFO, header=image.header, width=320, roi=roi)
        captures += assembler.add_image("camera", image) + assembler.add_info("camera", info)
    assert [each.frame().images[0].camera.cx for each in captures] == [CAMERA.cx - x for x in (10, 10, 50)]
