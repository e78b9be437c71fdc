"""Settings that every interface shares. ParaView imports this, so it imports nothing."""

METHOD = "cnn"
RADIUS = 7
MIN_CONFIDENCE = 0.5
MAX_GAP = 2
# How many steps on each side of a step each method reads.
REACH = {"cnn": 6, "linear": 1}
