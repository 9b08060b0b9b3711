"""The commands of `a2a guard`.

They import the guard inside their functions, so that help works without the `guard` extra.
"""
