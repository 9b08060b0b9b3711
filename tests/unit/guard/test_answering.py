"""The parts of answering a peer that need no platform and no sandbox."""

import pytest

from a2a_comms import A2AError
from a2a_comms.guard.serve.server import Server


def test_a_second_broker_in_the_same_folder_is_refused(guard):
    with pytest.raises(A2AError, match="Another `a2a guard serve`"):
        Server(guard.write("").serve().broker, None).__enter__()
