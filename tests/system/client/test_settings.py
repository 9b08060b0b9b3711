"""Which key signs, where its requests go, and the file that holds it."""

import subprocess
import sys


def test_the_signing_module_loads_without_httpx():
    program = "import sys, a2a_comms.protocol.signing; sys.exit('httpx' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
