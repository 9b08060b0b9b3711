"""Random objects of A2A 1.0, field by field, and the same objects as 0.3 writes them."""

import base64
import hashlib

from hypothesis import strategies as st

FILE = b"\x00\xff four"
LONG = 'A "long" line\u2028é\n' * 4000

words = st.sampled_from(["a", "Two words", " é\u2028\0", "../.x\\", "text/markdown"])
texts = st.sampled_from(["", " ", "Hel", "lo ", "x", "字\n", LONG])
values = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, -1.5, 3]) | st.just("") | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=3,
)
like_our_content = st.sampled_from(
    [
        {},
        {"text": "x"},
        {"parts": [{"text": "x"}]},
        {"text_file": hashlib.sha256(FILE).hexdigest()},
        {"text_file": hashlib.sha256(b"text").hexdigest()},
        {"from": "file"},
        {"type": "spam"},
    ]
)
metadata = st.dictionaries(words | st.just("from"), values, min_size=1, max_size=2)
names = st.lists(st.sampled_from(["urn:example:a", "urn:example:b"]), min_size=1, unique=True)


def having(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


def _part(kind, value):
    return having({kind: value}) | having(
        {kind: value}, mediaType=words, filename=words | st.just("n" * 300), metadata=metadata
    )


part = st.one_of(
    _part("text", texts),
    _part("data", values | like_our_content),
    _part("raw", st.sampled_from([b"", FILE, b"text"]).map(lambda b: base64.b64encode(b).decode())),
    _part("url", st.just("urn:example:file")),
)
parts = st.lists(part, min_size=1, max_size=3)
message = having({"parts": parts}, metadata=metadata, extensions=names, referenceTaskIds=names)
artifact = having(
    {"artifactId": st.sampled_from("abc"), "parts": parts},
    name=words,
    description=words,
    metadata=metadata,
    extensions=names,
)


def in_legacy(holder):
    """A message or an artifact in 0.3, which has no place for some values and labels."""
    role = {"role": holder["role"].removeprefix("ROLE_").lower()} if "role" in holder else {}
    return holder | role | {"parts": list(map(_part_in_legacy, holder["parts"]))}


def _part_in_legacy(part):
    shared = {"metadata": part["metadata"]} if "metadata" in part else {}
    if "text" in part:
        return {"kind": "text", "text": part["text"], **shared}
    if "data" in part:
        data = part["data"] if isinstance(part["data"], dict) else {"value": part["data"]}
        return {"kind": "data", "data": data, **shared}
    fields = {"raw": "bytes", "url": "uri", "mediaType": "mimeType", "filename": "name"}
    file = {old: part[new] for new, old in fields.items() if new in part}
    return {"kind": "file", "file": file, **shared}
