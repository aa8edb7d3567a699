import cv2
import numpy as np
import pytest
from pictured import busy

from objrec_ros.errors import InputError
from objrec_ros.sample_folders import read_folder

CLEAN = "file,x,y,w,h\nimg/a.png,10,20,30,40\nimg/é b.png,-4.6,0,30.2,40\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "img").mkdir()
    for seed, name in enumerate(("a.png", "é b.png")):
        cv2.imwrite(str(tmp_path / "img" / name), busy(seed, (90, 120)))
    return tmp_path


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace(",", ";").replace("30.2", "30,2").encode(),
        CLEAN.replace(",", "\t").replace("é", "e\u0301").encode(),
        CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("utf-8-sig"),
        CLEAN.replace("file,x,y,w,h", "File, X, Y, W, H ").encode(),
        (",,,,\n" + CLEAN.replace("\n", ",,\n") + "\n,,,,\n").encode(),
        'note,h,w,y,x,file\n"a, b",40,30,20,10,"img/a.png"\n,40,30.2,0,-4.6,img/é b.png'.encode(),
    ],
)
def test_boxes_as_people_save_them(folder, saved):
    (folder / "Boxes.CSV").write_bytes(saved)
    pictures = read_folder(folder)
    assert [picture.box for picture in pictures] == [(10, 20, 30, 40), (-5, 0, 30, 40)]
    np.testing.assert_array_equal(pictures[1].pixels, busy(1, (90, 120)))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (("My boxes\n" + CLEAN).encode(), "no title"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.replace("30.2", "30,2").encode(), "line 3: 6 values"),
        (CLEAN.replace("30.2", '"30,2"').encode(), "line 3: .* decimal points"),
        (CLEAN.replace("a.png", "c.png").encode(), "line 2: There is no picture"),
        (CLEAN.replace("10,20,30,40", "0.1,0.2,0.3,0.4").encode(), "line 2: .* in pixels"),
        (CLEAN.replace("10,20", "nan,20").encode(), "line 2: .* in pixels"),
        (CLEAN.replace("10,20", "110,20").encode(), "line 2: .* outside the 120x90"),
        (b"file,x,y,w,h\n", "lists no boxes"),
        (b"", "header"),
    ],
)
def test_faults_are_named(folder, saved, cause):
    (folder / "boxes.csv").write_bytes(saved)
    with pytest.raises(InputError, match=cause):
        read_folder(folder)


def test_crops_come_in_the_order_of_their_numbers(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"view{number}.PNG"), busy(0, (60 + number, 80)))
    for litter in ("Thumbs.db", "._view1.PNG"):
        (tmp_path / litter).write_text("no picture")
    assert [(len(picture.pixels), picture.box) for picture in read_folder(tmp_path)] == [
        (n, None) for n in (61, 62, 70)
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("boxes.csv.txt", "Save it as boxes.csv"), ("a.png", "a.png.*not a picture"), ("notes.txt", "no pictures")],
)
def test_folders_that_cannot_be_learned(tmp_path, name, cause):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match=cause):
        read_folder(tmp_path)


def test_twelve_bit_pictures_keep_their_contrast(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), busy(0).astype(np.uint16) << 4)
    np.testing.assert_array_equal(read_folder(tmp_path)[0].pixels, busy(0))


@pytest.mark.parametrize(("grey", "backdrop"), [(10, 255), (240, 0)])
def test_a_cut_out_keeps_its_outline_and_loses_what_is_transparent(tmp_path, grey, backdrop):
    layers, expected = np.dstack([busy(0)] * 3 + [0 * busy(0)]), np.full_like(busy(0), backdrop)
    layers[50:200, 80:300], expected[50:200, 80:300] = (grey, grey, grey, 255), grey
    cv2.imwrite(str(tmp_path / "a.png"), layers)
    np.testing.assert_array_equal(read_folder(tmp_path)[0].pixels, expected)
