"""Tests that need a live instance, a worker, a browser, a sandbox or other processes."""
