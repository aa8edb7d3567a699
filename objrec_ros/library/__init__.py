"""Learned objects, in memory and on disk."""
