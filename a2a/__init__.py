"""The Django project: its settings, and the doors through which the services are reached."""

import atexit
import gc

# Most objects here are modules' and live to the end. Searching them for garbage over and over
# while they load, and once more on the way out, slows every start and stop.
gc.set_threshold(20_000)
atexit.register(gc.freeze)
