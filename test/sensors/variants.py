"""One view of one part, as robots really send it, and what must come of each variant."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache

import cv2
import numpy as np
from driver_messages import HEAD, SECOND, cloud_message
from pixel_forms import DEPTH_FORMS, GREY_FORMS
from scipy.spatial.transform import Rotation

from objrec_ros.geometry.camera import Camera
from objrec_ros.geometry.poses import make_pose, transform
from objrec_ros.sensors.recording import header, image_message, info_message, tf_message
from objrec_ros.simulation.parts import demo_parts
from objrec_ros.simulation.render import L_RIG, depth_view, grey_views
from objrec_ros.simulation.scenes import table_scene

RIG = ("left", "right", "third")
GREY, DEPTH = (*RIG, "camera"), ("depth",)
STREAMS = {"depth": DEPTH, "stereo": RIG, "appearance": ("camera", "depth")}
RAW, RECTIFIED = "image", "image_rectified"
MILLISECOND = SECOND // 1000
TF_STATIC = tf_message(header(0, "optical"), {"right": L_RIG[1], "third": L_RIG[2]})

# The part lies well off the optical axis, where a lens's distortion tells.
LENS = Camera(400, 300, 600.0, 600.0, 30.0, 149.5)
MESH = demo_parts()["bracket"]
_AHEAD = table_scene([MESH], np.random.default_rng(3), camera=LENS, distance=0.55)
_TURN = make_pose(Rotation.from_euler("y", -0.33).as_matrix())
SCENE = replace(_AHEAD, world_from_camera=_AHEAD.world_from_camera @ _TURN)
TRUTH = SCENE.camera_from_object[0]
BOX = cv2.boundingRect(LENS.project(transform(TRUTH, MESH.vertices)).astype(np.float32))


@dataclass(frozen=True)
class Feed:
    """What one camera publishes."""

    pixels: np.ndarray
    info: object
    image: object = None  # in place of the pixels' plainest message
    name: str = RECTIFIED
    frame_id: str = "optical"
    late_ns: int = 0
    info_late_ns: int = 0

    def messages(self, stream, stamp_ns):
        def stamped(message, late_ns):
            return replace(message, header=header(max(stamp_ns + late_ns, 0), self.frame_id))

        image = stamped(self.image or image_message(HEAD, self.pixels), self.late_ns)
        if self.name == "points":
            return {"points": image}
        return {f"{stream}/camera_info": stamped(self.info, self.info_late_ns), f"{stream}/{self.name}": image}


@cache
def clean_feeds():
    rng = np.random.default_rng(0)
    views = dict(zip(RIG, grey_views(SCENE, rng), strict=True))
    feeds = {
        name: Feed(view.pixels, info_message(HEAD, LENS, view.frame_from_camera[:3, 3])) for name, view in views.items()
    }
    millimetres = np.round(1000 * depth_view(SCENE, rng).pixels).astype(np.uint16)
    return feeds | {"camera": feeds["left"], "depth": replace(feeds["left"], pixels=millimetres)}


@dataclass(frozen=True, eq=False)
class Variant:
    streams: tuple  # that it changes
    change: Callable
    result: str = "same"  # or "empty", "dropped" or "any"
    said: str = ""  # of one of those streams' topics
    zoom: float = 1.0
    settings: dict = field(default_factory=dict)

    @lru_cache(maxsize=1)  # noqa: B019
    def feeds(self, kind):
        clean = {stream: clean_feeds()[stream] for stream in STREAMS[kind]}
        return {stream: self.change(feed) if stream in self.streams else feed for stream, feed in clean.items()}

    def messages(self, kind, stamp_ns):
        feeds = self.feeds(kind).items()
        return {topic: each for stream, feed in feeds for topic, each in feed.messages(stream, stamp_ns).items()}


def having(**fields):
    return lambda feed: replace(feed, **fields)


def with_pixels(change):
    return lambda feed: replace(feed, pixels=change(feed.pixels))


def with_image(make, **fields):
    return lambda feed: replace(feed, image=make(feed.pixels), **fields)


def with_info(**fields):
    return lambda feed: replace(feed, info=replace(feed.info, **fields))


def in_colour(make):
    return with_image(lambda grey: make((grey[..., None] * (0.8, 1.0, 0.9)).astype(np.uint8)))


def spoilt(**fields):
    return with_image(lambda pixels: replace(image_message(HEAD, pixels), **fields))


def as_cloud(organised, metres_a_unit=1.0):
    def make(millimetres):
        points = LENS.pixel_rays() * np.where(millimetres > 0, millimetres / 1000 / metres_a_unit, np.nan)[..., None]
        return cloud_message(points if organised else points[millimetres > 0], step=16)

    return with_image(make, name="points")


def calibrated_as(feed, camera, **fields):
    return replace(feed, info=replace(info_message(HEAD, camera, -feed.info.p[3::4] / LENS.fx), **fields))


def binned(feed):
    return calibrated_as(feed, LENS.resized(800, 600), binning_x=2, binning_y=2)


def cropped(feed):
    roi = replace(feed.info.roi, x_offset=290, y_offset=90, width=400, height=300)
    return calibrated_as(feed, replace(LENS, width=700, height=480, cx=LENS.cx + 290, cy=LENS.cy + 90), roi=roi)


def enlarged(feed):
    way = cv2.INTER_CUBIC if feed.pixels.dtype == np.uint8 else cv2.INTER_NEAREST_EXACT
    pixels = cv2.resize(feed.pixels, (500, 375), interpolation=way)
    return calibrated_as(replace(feed, pixels=pixels), LENS.resized(500, 375))


def distorted(model, d, name=RAW):
    def change(feed):
        undistort = cv2.fisheye.undistortPoints if model == "equidistant" else cv2.undistortPoints
        grid = LENS.project(LENS.pixel_rays()).astype(np.float32)
        ideal = undistort(grid.reshape(-1, 1, 2), LENS.matrix, np.array(d), P=LENS.matrix).reshape(grid.shape)
        way = cv2.INTER_LINEAR if feed.pixels.dtype == np.uint8 else cv2.INTER_NEAREST
        pixels = cv2.remap(feed.pixels, ideal, None, way, borderMode=cv2.BORDER_REPLICATE)
        return replace(with_info(distortion_model=model, d=np.array(d))(feed), pixels=pixels, name=name)

    return change


def placed(in_p, in_tf, frame_id=""):
    def change(feed):
        own_frame = frame_id or ("right" if feed.info.p[3] else "third")
        p = feed.info.p * np.tile((1, 1, 1, in_p), 3)
        return replace(feed, info=replace(feed.info, p=p), frame_id=own_frame if in_tf else "optical")

    return change


def holed(millimetres):
    return cv2.circle(millimetres.copy(), (BOX[0] + BOX[2] // 2, BOX[1] + BOX[3] // 2), 8, 0, -1)


def four_points(millimetres):
    return np.pad(millimetres[:2, :2] | 700, ((149, 149), (199, 199)))


BARREL = (-0.3, 0.1, 0.001, -0.001, 0.0)
EVERY = (*GREY, *DEPTH)
TENTHS = with_pixels(lambda millimetres: millimetres * 10)

# A node is quick to follow from clouds to rectified and then to raw images, and slow to go back.
VARIANTS = {
    "organised cloud": Variant(DEPTH, as_cloud(organised=True)),
    "unorganised cloud": Variant(DEPTH, as_cloud(organised=False)),
    "cloud in mm": Variant(DEPTH, as_cloud(True, 0.001), settings={"float_scale": 0.001}),
    "0.1 mm": Variant(DEPTH, TENTHS, settings={"depth_scale": 0.0001}),
    "0.1 mm, untold": Variant(DEPTH, TENTHS, "any", "implausibly far"),
    **{
        f"depth as {name}": Variant(DEPTH, with_image(DEPTH_FORMS[name]))
        for name in ("png", "rvl", "inverse depth", "16UC1", "mono16", "NaN", "infinities", "big-endian", "padded")
    },
    **{
        f"picture as {name}": Variant(GREY, in_colour(GREY_FORMS[name]))
        for name in ("jpeg", "png", "padded", "12 bits, big-endian", "rgb8", "bgr8", "bgra8", "grbg", "uyvy")
    },
    "hole": Variant(DEPTH, with_pixels(holed)),
    "unequal exposure": Variant(("right",), with_pixels(lambda grey: (0.6 * grey).astype(np.uint8))),
    "no valid pixel": Variant(EVERY, with_pixels(np.zeros_like), "empty"),
    "flat wall": Variant(EVERY, with_pixels(lambda each: np.full_like(each, 250)), "empty"),
    "four points": Variant(DEPTH, with_pixels(four_points), "empty"),
    "cut short": Variant(EVERY, spoilt(data=np.zeros(1000, np.uint8)), "dropped", "cut short"),
    "small step": Variant(EVERY, spoilt(step=100), "dropped", "step 100 is too small"),
    "8-bit depth": Variant(DEPTH, spoilt(encoding="mono8"), "dropped", "8-bit"),
    "unknown encoding": Variant(EVERY, spoilt(encoding="p12"), "dropped", "unknown encoding 'p12'"),
    "stamps 2 ms apart": Variant(("right", "depth"), having(late_ns=2 * MILLISECOND)),
    "info with other stamps": Variant(EVERY, having(info_late_ns=-700 * MILLISECOND)),
    "zero stamps": Variant(EVERY, having(late_ns=-(10**19)), said="stamps are zero"),
    "stamps too far apart": Variant(("right",), having(late_ns=30 * MILLISECOND), "dropped", "sync_tolerance"),
    "baseline in TF": Variant(RIG[1:], placed(in_p=0, in_tf=True)),
    "baseline in both": Variant(RIG[1:], placed(in_p=1, in_tf=True)),
    "zero baseline": Variant(("right",), placed(in_p=0, in_tf=False), "dropped", "zero baseline"),
    "missing transform": Variant(
        ("right",), placed(in_p=0, in_tf=True, frame_id="lost"), "dropped", "zero baseline in p"
    ),
    "baseline of the wrong sign": Variant(("right",), placed(in_p=-1, in_tf=False), "dropped", "swapped"),
    "zero k": Variant(EVERY, with_info(k=np.zeros(9)), "dropped", "k has no focal length"),
    "info of another size": Variant(EVERY, with_info(width=1280), "dropped", "fits neither"),
    "binning": Variant(EVERY, binned),
    "region of interest": Variant(EVERY, cropped),
    "other resolution": Variant(EVERY, enlarged, zoom=1.25),
    "rectified, with the lens's d": Variant(EVERY, with_info(d=np.array(BARREL))),
    "raw, named as rectified": Variant(
        EVERY, distorted("plumb_bob", BARREL, RECTIFIED), settings={"images_are": "raw"}
    ),
    "plumb_bob": Variant(EVERY, distorted("plumb_bob", BARREL)),
    "rational_polynomial": Variant(EVERY, distorted("rational_polynomial", (0.3, -0.1, 0, 0, 0.01, 0.6, -0.05, 0.02))),
    "equidistant": Variant(EVERY, distorted("equidistant", (0.02, -0.01, 0.003, 0.0))),
}
CLEAN = Variant(EVERY, having())


def variants_of(kind):
    return {name: variant for name, variant in VARIANTS.items() if set(variant.streams) & set(STREAMS[kind])}
