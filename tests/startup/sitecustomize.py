"""Python runs this first in each process that a test starts.

The garbage collector takes half the time of importing torch and exiting, and these processes are
too short to need it.
"""

import atexit
import gc

gc.disable()
atexit.register(gc.freeze)
