# One object. Poses are in the frame of the ObjectArray's header, in metres.

# Unique across nodes. It is also the object's TF frame and its name in MoveIt's planning scene.
string id

# Whether `id` stays with this physical object from frame to frame.
bool tracked

# The object's name in the library.
string name

# From 0 to 1.
float64 score

uint8 POSE_OF_MESH=0            # `pose` is the mesh's own frame
uint8 POSE_OF_PRINCIPAL_AXES=1  # no mesh was fitted: `pose` is the centre and axes of the sensed points
uint8 pose_kind

# The covariance is over x, y, z and turns about the header's axes. All zero means unknown.
geometry_msgs/PoseWithCovariance pose

# The bounding box.
geometry_msgs/Pose box_center
geometry_msgs/Vector3 box_size

# x, y, width and height in pixels, in the first camera's image or else the depth image.
float64[4] image_box

# The size relative to the learned one; 1 unless the method measures it.
float64 scale 1.0

Symmetry symmetry

# Best first.
Grasp[] grasps
