# A grasp for a parallel gripper. Poses are in the frame of the ObjectArray's header.

# Unique within the object. In MoveIt's planning scene, `OBJECT_ID/name` is the subframe at `pose`.
string name

# The origin is midway between the contacts; z approaches and y closes.
geometry_msgs/Pose pose

# The tool frame when grasping, and before the approach.
geometry_msgs/Pose tool_pose
geometry_msgs/Pose pregrasp_pose

# The separation of the contacts, and that of the fingers during the approach, in metres.
float64 width
float64 opening

# From 0 to 1.
float64 score

# False when the space that the gripper passes through could not be checked for obstacles.
bool clearance_checked
