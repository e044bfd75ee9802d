"""The `sain` command."""

import signal
import sys

from sain._native import command


def main() -> int:
    """Runs the command, which Ctrl-C ends at once, as it does the native one."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command(["sain", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
