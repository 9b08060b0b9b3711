"""Adapters that translate between the broker and hosts such as Claude Code and OpenClaw."""
