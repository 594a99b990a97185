"""`python -m tidegate` runs the `tidegate` program."""

import sys

from _tidegate_program import main

if __name__ == "__main__":
    sys.exit(main())
