"""The commands of `a2a guard`: each module or package here holds the one of its name.

They import the guard inside their functions, so that help works without the `guard` extra.
"""
