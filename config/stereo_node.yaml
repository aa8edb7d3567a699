# The defaults of stereo_node. Copy this file and change what you need; `objrec detect --params` reads it too.
/**:
  ros__parameters:

    # Folder written by `objrec learn`. Required.
    library: ''

    # Compute only when the `detect` service is called.
    on_demand: false

    # Start of each id and TF frame; empty for the node's full name and a slash.
    frame_prefix: ''

    # Metres a unit in 16-bit depth images.
    # Allowed: a number from 1e-06 up to 1.
    depth_scale: 0.001

    # Metres a unit in point clouds and floating-point depth images.
    # Allowed: a number from 1e-06 up to 1.
    float_scale: 1.0

    # Whether images still have lens distortion. As named, they do unless their topic says `rect`.
    # Allowed: one of as_named, raw, rectified.
    images_are: as_named

    # Frame to report poses in; empty for that of the sensor.
    target_frame: ''

    # Largest difference between the stamps of a rig, in seconds.
    # Allowed: a number from 0 up to 1.
    sync_tolerance: 0.005

    # Largest difference between the stamps of depth and of the cameras, in seconds.
    # Allowed: a number from 0 up to 1.
    depth_sync_tolerance: 0.017

    # Methods whose proposals are pooled.
    # Allowed: a list of items, each one of spin, sps, boundary, rbf, hierarchical.
    method: [boundary]

    # Lowest score of a pose that is reported.
    # Allowed: a number from 0 up to 1.
    min_score: 0.75

    # Lowest score of a box from a picture method that is reported.
    # Allowed: a number from 0 up to 1.
    min_box_score: 0.5

    # Nearest depth searched, in metres; 0 for the length of the baseline.
    # Allowed: a number from 0 up to 10000.
    stereo.near: 0.0

    # Farthest depth searched, in metres; 0 for as far as the rig can measure.
    # Allowed: a number from 0 up to 10000.
    stereo.far: 0.0

    # Gradient that starts a boundary at mid-grey, in grey levels a pixel; less in the dark.
    # Allowed: a number from 0.5 up to 100.
    stereo.edge_strength: 6.0

    # Boundaries of fewer pixels are removed.
    # Allowed: a whole number from 3 up to 1000.
    stereo.min_boundary: 4

    # Epipolar error, in pixels, above which to warn.
    # Allowed: a number from 0.05 up to 100.
    stereo.max_epipolar_error: 0.7

    # Follow objects from frame to frame in nodes.
    tracking.enabled: true

    # Seconds between full searches, while no object is new or lost.
    # Allowed: a number from 0 up to 60.
    tracking.search_interval: 0.5

    # Seconds for which an object that is not seen keeps its id.
    # Allowed: a number from 0 up to 3600.
    tracking.memory: 2.0

    # Lowest x, y, z and highest x, y, z of the objects sought, in metres; zeros for no limit.
    workspace.box: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]

    # The table as a, b, c, d, where ax + by + cz + d is positive above it; zeros to sense it.
    workspace.support_plane: [0.0, 0.0, 0.0, 0.0]

    # A picture of the depth image's size that is black where the gripper is; empty for none.
    workspace.mask: ''

    # The same for the left camera's undistorted image, in boundary stereo.
    workspace.left_mask: ''

    # The same for the right camera.
    workspace.right_mask: ''

    # The same for the third camera.
    workspace.third_mask: ''

    # Widest separation of the fingers, in metres.
    # Allowed: a number from 0.001 up to 1.
    gripper.opening: 0.085

    # Coefficient of friction between finger and object.
    # Allowed: a number from 0.01 up to 2.
    gripper.friction: 0.5

    # A finger's width, thickness and length from the palm, in metres.
    # Allowed: a list of items, each a number from 0.001 up to 1.
    gripper.finger_size: [0.02, 0.01, 0.05]

    # The palm's size across the fingers, along their travel and back to the wrist.
    # Allowed: a list of items, each a number from 0.001 up to 1.
    gripper.palm_size: [0.06, 0.12, 0.08]

    # Metres by which the fingers reach past the contacts.
    # Allowed: a number from 0 up to 0.5.
    gripper.fingertip: 0.006

    # Metres between each finger and its contact on approach.
    # Allowed: a number from 0.001 up to 0.5.
    gripper.finger_gap: 0.008

    # Metres that the gripper keeps from the table and from other things.
    # Allowed: a number from 0 up to 0.1.
    gripper.margin: 0.003

    # Length of the straight approach from the pre-grasp pose, in metres.
    # Allowed: a number from 0 up to 1.
    gripper.approach: 0.1

    # The tool frame's origin in the frame of a grasp, in metres.
    # Allowed: a list of items, each a number from -2 up to 2.
    gripper.tool_position: [0.0, 0.0, 0.0]

    # The tool frame's roll, pitch and yaw in the frame of a grasp, in radians.
    # Allowed: a list of items, each a number from -6.3 up to 6.3.
    gripper.tool_rpy: [0.0, 0.0, 0.0]

    # Most grasps offered for an object; 0 turns grasping off.
    # Allowed: a whole number from 0 up to 100.
    gripper.max_grasps: 5
