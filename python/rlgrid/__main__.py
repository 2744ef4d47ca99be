"""The `rlg` command line."""

import signal
import sys

from rlgrid import _native


def main() -> None:
    # Python's own handler would only run once the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main([sys.executable, "-m", "rlgrid"], sys.argv[1:]))


if __name__ == "__main__":
    main()
