# The motions that leave an object looking the same, in the mesh's own frame. Both lists are empty if it has none.

# pose * transform is as good as pose. The identity is left out.
geometry_msgs/Transform[] discrete

# Any turn about one of these axes through `center`: one for a body of revolution, three for a sphere.
geometry_msgs/Vector3[] axes
geometry_msgs/Point center
