"""`python -m a2a_comms` is the `a2a` command."""

import sys

from a2a_comms.cli import main

if __name__ == "__main__":
    sys.exit(main())
