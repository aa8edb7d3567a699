# The shape of a library object, for display and planning.

string name

# Simplified, in the mesh's own frame.
shape_msgs/Mesh mesh
