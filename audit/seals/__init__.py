"""Seals are signed checkpoints that show whether the audit trail has been edited."""
