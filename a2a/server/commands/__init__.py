"""The operator's commands. Each module is imported once Django is set up."""
