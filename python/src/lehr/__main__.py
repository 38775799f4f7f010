"""The lehr command, as the package installs it."""

import os
import subprocess
import sys

from ._command import binary


def main() -> None:
    """Hand the command line to the bundled binary."""
    command = [binary(), *sys.argv[1:]]
    if os.name == "nt":  # exec there returns to the shell at once
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
