"""Settings that every interface shares. ParaView imports this, so it imports nothing."""

METHOD = "cnn"
RADIUS = 7
MIN_CONFIDENCE = 0.5
MAX_GAP = 2
# How many steps on each side of a step each method reads.
REACH = {"cnn": 12, "linear": 1, "patch-cnn": 2}
# In these lists, the first is the default.
INVARIANCES = ("objective", "translation", "similarity", "affine", "displacement")
METRICS = ("l1-gradient", "l1", "l2")
# The degree of the displacement class's polynomial.
ORDER, MAX_ORDER = 2, 4
# The size of the paper's benchmark, and how long its network trains.
PATCHES, EPOCHS = 30_000, 300
EXPERIMENTS = ("fitting", "synthetic", "noise", "corelines", "objectivity", "timings")
