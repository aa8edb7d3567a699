from dataclasses import replace

import cv2
import numpy as np
from command_line import assert_pose, objrec, write_ply

from objrec_ros.frame import Frame
from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import look_at
from objrec_ros.sensors.recording import frame_messages, image_message, new_bag
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import grey_views
from objrec_ros.simulation.scenes import table_scene

LENS = np.array([-0.15, 0.05, 0.001, -0.001, 0.0])


def picture(rng, x, y):
    pixels = cv2.resize(rng.integers(90, 130, (6, 8), np.uint8), (240, 180), interpolation=cv2.INTER_CUBIC)
    cv2.rectangle(pixels, (x, y, 48, 48), 230, -1)
    cv2.circle(pixels, (x + 16, y + 18), 9, 20, -1)
    return cv2.line(pixels, (x + 8, y + 40), (x + 40, y + 28), 40, 4)


def test_a_folder_is_learned_and_found_in_pictures_and_a_video(tmp_path):
    rng, folder, library = np.random.default_rng(0), tmp_path / "tin lid", ("--library", tmp_path / "library")
    folder.mkdir()
    for index in range(4):
        cv2.imwrite(str(folder / f"{index}.png"), picture(rng, 30 + 40 * index, 60))
    (folder / "boxes.csv").write_text("file,x,y,w,h\n" + "".join(f"{i}.png,{30 + 40 * i},60,48,48\n" for i in range(4)))
    assert "tin_lid: 4 pictures; rbf" in objrec("learn", folder, *library).out
    cv2.imwrite(str(tmp_path / "still.jpg"), picture(rng, 100, 20))
    video = cv2.VideoWriter(str(tmp_path / "film.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (240, 180))
    for x in (50, 70):
        video.write(cv2.cvtColor(picture(rng, x, 90), cv2.COLOR_GRAY2BGR))
    video.release()
    lines = objrec(
        "detect", tmp_path / "still.jpg", tmp_path / "film.avi", *library, "--json", "--show", tmp_path
    ).lines
    found = [max(line["objects"], key=lambda each: each["score"]) for line in lines]
    np.testing.assert_allclose(
        [each["box"] for each in found], [(100, 20, 48, 48), (50, 90, 48, 48), (70, 90, 48, 48)], atol=6
    )
    assert abs(found[0]["rotation"]) < 0.2 and abs(found[0]["scale"] - 1) < 0.15 and "position" not in found[0]
    assert lines[0]["file"].endswith("still.jpg") and lines[2]["stamp"] == 0.1
    assert cv2.imread(str(tmp_path / "overlay_000002.png")).shape == (480, 640, 3)


def test_a_raw_verging_rig_with_unequal_exposure_gives_the_true_pose(tmp_path):
    rng, mesh = np.random.default_rng(3), demo_parts()["bracket"]
    scene = table_scene([mesh], rng, camera=Camera(400, 300, 600.0, 600.0, 199.5, 149.5), distance=0.55)
    rig = [look_at(eye, (0, 0, 0.55), (0, -1, 0)) for eye in ((0, 0, 0), (0.08, 0, 0), (0, -0.08, 0))]
    views, k = grey_views(scene, rng, rig), scene.camera.matrix
    messages = frame_messages(Frame(images=views, stamp_ns=10**9))
    pixels = np.dstack(np.meshgrid(np.arange(400), np.arange(300))).astype(np.float32)
    ideal = cv2.undistortPoints(pixels.reshape(-1, 1, 2), k, LENS, P=k).reshape(pixels.shape)
    for name, view, gain in zip(("left", "right", "third"), views, (1.0, 0.7, 0.85), strict=True):
        raw = cv2.remap(view.pixels, ideal, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        head = messages.pop(f"/{name}/image_rect").header
        messages[f"/{name}/image_raw"] = image_message(head, (raw * gain).astype(np.uint8))
        messages[f"/{name}/camera_info"] = replace(messages[f"/{name}/camera_info"], d=LENS)
    with new_bag(tmp_path / "bag") as bag:
        bag.write(10**9, messages)
    options = "--library", tmp_path / "library", "--method", "boundary"
    assert objrec("learn", write_ply(tmp_path / "bracket.ply", mesh.vertices, mesh.triangles), *options).status == 0
    (found,) = objrec("detect", tmp_path / "bag", *options, "--json").lines[0]["objects"]
    assert_pose(found, scene.camera_from_object[0], mesh.centre)
