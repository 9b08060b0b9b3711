"""A diff of 300 KB, a PDF and a PNG, as agents send them to each other."""

import hashlib
import zlib
from base64 import b64encode
from typing import NamedTuple

from tests.support.dashboard.files import png


class Sample(NamedTuple):
    name: str
    media_type: str
    data: bytes

    @property
    def sha256(self):
        return hashlib.sha256(self.data).hexdigest()

    @property
    def part(self):
        """The file as A2A 1.0 carries it."""
        raw = b64encode(self.data).decode()
        return {"raw": raw, "mediaType": self.media_type, "filename": self.name}


def samples(label):
    """Each label gives other bytes, so that no test finds the files that another has stored."""
    return [
        Sample("change.diff", "text/x-diff", _diff(label)),
        Sample("résumé 1.pdf", "application/pdf", _pdf(label)),
        Sample("picture.png", "image/png", png(width=100 + zlib.crc32(label.encode()) % 900)),
    ]


def _diff(label):
    """It has both kinds of line end and a byte that is not UTF-8, which decoding would change."""
    lines = [f"+{number:6} naïve {'=' * 33}\r\n".encode() for number in range(6000)]
    head = f"--- /dev/null\n+++ b/{label}.txt\n@@ -0,0 +1,{len(lines) + 1} @@\n"
    return b"".join([head.encode(), *lines, b"+caf\xe9\n"])


def _pdf(label):
    page = zlib.compress(f"% {label}\n10 10 80 80 re f".encode())
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 100 100]/Contents 4 0 R>>",
        b"<</Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (len(page), page),
    ]
    body, table = b"%PDF-1.4\n%\xff\xfe\xfd\xfc\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%b\nendobj\n" % (number, each)
    return body + table + b"trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(body)
