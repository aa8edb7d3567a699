# Everything recognised in one frame, the object most free to pick first. Empty when nothing is there.

# The input's stamp, and the frame of every pose here: the input's, or `target_frame`.
std_msgs/Header header

RecognizedObject[] objects

# The table, if one was seen or configured: ax + by + cz + d is the height above it.
shape_msgs/Plane[<=1] support_plane

# The input's frame, and its pose at the stamp.
string sensor_frame
geometry_msgs/Pose sensor_pose
