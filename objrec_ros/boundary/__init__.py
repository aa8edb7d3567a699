"""Recognition by segment-based stereo: edges, 3-D boundaries and the evidence that edges give."""
