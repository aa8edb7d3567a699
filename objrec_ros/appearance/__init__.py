"""Recognition from pictures: the RBF detector and the parallel-hierarchical network."""
