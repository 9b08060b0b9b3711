"""The processes that `a2a-server up` starts and supervises, and their logs."""
