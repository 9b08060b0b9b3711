"""The commands of `a2a guard`.

What needs Linux or the `guard` extra is imported inside a function, so that help works anywhere.
"""
