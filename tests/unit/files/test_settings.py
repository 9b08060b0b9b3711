"""The forms of A2A_FILES_URL."""

from pathlib import Path

import pytest

from a2a.environment import file_store
from core.refusals import SetupError


def test_a_folder_and_a_bucket_are_read_from_their_urls():
    assert file_store("X", "file:///srv/my%20files") == (Path("/srv/my files"), None)
    assert file_store("X", "s3+http://k:s%2Fs@store:8333/a2a/files/?region=eu")[1] == {
        "endpoint_url": "http://store:8333",
        "bucket_name": "a2a",
        "location": "files",
        "region_name": "eu",
        "access_key": "k",
        "secret_key": "s/s",
    }
    assert file_store("X", "s3://s3.example/a2a")[1]["endpoint_url"] == "https://s3.example"


@pytest.mark.parametrize(
    "url",
    [
        "/srv/hunter2",
        "file://hunter2/files",
        "s3://hunter2",
        "https://k:hunter2@host/bucket",
        "s3://k:hunter2/x@host/bucket",
        "s3://k:12/hunter2@host/bucket",
        "s3://k:hunter2@host/bucket?regoin=eu",
    ],
)
def test_any_other_form_is_refused_without_quoting_it(url):
    with pytest.raises(SetupError, match="X must look like") as raised:
        file_store("X", url)

    assert "hunter2" not in str(raised.value)
