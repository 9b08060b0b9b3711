"""The Django project: its settings, and the doors through which the services are reached."""

import atexit
import gc

# Most objects belong to modules and live until exit. The garbage collector would scan them again
# and again during imports, and once more at exit, which slows every start and stop.
gc.set_threshold(20_000)
atexit.register(gc.freeze)
