"""Files for the dashboard to show."""

import struct
import zlib

from tests.support.files import upload
from tests.support.peer import ok

DIFF = """\
diff --git a/prices.sql b/prices.sql
--- a/prices.sql
+++ b/prices.sql
@@ -1,3 +1,3 @@
 SELECT name,
--- the net price
+++ the <b>gross</b> price
 FROM prices
"""


def png(width=40, height=30, rows=None):
    """A picture with a gradient. With fewer `rows` than its height, it only claims that size."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    pixels = b"".join(
        b"\0" + bytes([70, row % 256, 220]) * width
        for row in range(height if rows is None else rows)
    )
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(pixels)) + chunk(b"IEND", b"")
    )


def send_files(peer, contract, *files, **fields):
    """Send files, each as its name, its bytes and perhaps its type. Returns the message's page."""
    entries = [
        upload(peer, data, name, **dict(zip(["media_type"], rest, strict=False)))
        for name, data, *rest in files
    ]
    return page_of(ok(peer.post(f"/contracts/{contract}/messages", {"files": entries, **fields})))


def page_of(message):
    return f"/contracts/{message['contract_id']}/messages/{message['id']}"
