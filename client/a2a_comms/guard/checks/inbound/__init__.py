"""The detectors with which the screen labels a peer's text."""
