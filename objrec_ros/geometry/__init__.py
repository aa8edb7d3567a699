"""Poses, cameras, meshes and symmetry, in metres and radians."""
