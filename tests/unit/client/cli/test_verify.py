"""What verifying a transcript costs in memory."""

import tracemalloc

from a2a_comms import verify_transcript
from tests.bench.transcripts import write_transcript


def test_memory_does_not_grow_with_the_transcript(tmp_path):
    def peak(messages):
        keys = write_transcript(tmp_path / "long.json", messages, 2_000)
        tracemalloc.start()
        try:
            assert verify_transcript(tmp_path / "long.json", keys).head["turns"] == messages
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(5000) < 1.25 * peak(500)
