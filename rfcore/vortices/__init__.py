"""From frames to vortex cores and their tracks."""
