"""Prepares text for the checks: extracts strings, normalises letters and decodes encodings."""
