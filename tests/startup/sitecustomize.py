"""Python runs this first in each process that the tests start, Ray's and MLflow's among them.

Such a process does little but import and end. A third of that time would go to the garbage
collector's walks over the libraries' objects, which are never garbage.
"""

import atexit
import gc
import sys

# Not where a study runs: when Ray's objects are collected there bears on how Ray shuts down.
if not {"drtstudy", "ipykernel_launcher"} & {*sys.orig_argv}:
    gc.set_threshold(100_000)
atexit.register(gc.freeze)
