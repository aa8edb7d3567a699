"""Trains the weights that ship with the package, on simulated scenes of generated shapes alone."""
