import numpy as np
from driver_messages import cloud_message, view_of

from objrec_ros.geometry import surfels, viewpoint
from objrec_ros.rehearsal import rehearse_depth_decoding
from objrec_ros.sensors import rvl


def test_nothing_is_left_to_compile_for_a_cloud_of_no_camera():
    rehearse_depth_decoding()
    kernels = (rvl._decode, surfels._normals, surfels._splat, viewpoint._look)
    rehearsed = [list(kernel.signatures) for kernel in kernels]
    wall = np.random.default_rng(0).uniform((-0.2, -0.2, 1), (0.2, 0.2, 1), (2000, 3))
    assert view_of(cloud_message(wall)).pixels.any()
    assert all(rehearsed) and [kernel.signatures for kernel in kernels] == rehearsed
