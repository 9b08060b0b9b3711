"""A contract's `message_schema`. A peer writes it, so it is untrusted input.

dialects.py  tells a descriptor from a JSON Schema, and turns the first into the second
graph.py     follows references, and refuses loops and schemas that expand too far
cost.py      bounds the work of checking one message
checking.py  the two steps that the rest of the code uses
"""

from contracts.schemas.checking import Schema, admit

__all__ = ["Schema", "admit"]
