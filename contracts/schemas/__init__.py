"""A contract's `message_schema`. A peer writes it, so it is untrusted input.

checking.py   the two steps that the rest of the code uses
dialects.py   tells a descriptor from a JSON Schema, and turns the first into the second
graph.py      follows references, and refuses loops and schemas that expand too far
isolation.py  runs validator.py in processes of its own, which can be stopped
patterns.py   rewrites the ECMA-262 patterns that the validator does not take as they are
"""

from contracts.schemas.checking import Schema, admit

__all__ = ["Schema", "admit"]
