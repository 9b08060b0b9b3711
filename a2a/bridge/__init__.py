"""The door for the standard A2A protocol. It only translates; the rules are in `contracts`.

door.py        who is calling, and the one view
bindings.py    JSON-RPC and REST: from a request to an operation, and from its result to bytes
legacy.py      between 0.3's objects and 1.0's
operations.py  each operation, as a call of a service
params.py      reading ProtoJSON
parts.py       between a message's parts and its content
objects.py     tasks and their updates, as the protocol writes them
live.py        streams and blocking sends
cards.py       an agent's card
errors.py      refusals, in the protocol's terms
"""
