from tests.support.events.fixtures import subscribe  # noqa: F401
from tests.support.promises.shared_commits import together  # noqa: F401
