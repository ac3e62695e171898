import sys

from toolkit.ui.cli import main

if __name__ == "__main__":
    sys.exit(main())
