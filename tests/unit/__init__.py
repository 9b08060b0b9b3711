"""Tests that need no store and no instance."""
