"""From a flow to the frames in which it is steady."""
