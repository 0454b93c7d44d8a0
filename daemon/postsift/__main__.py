"""Entry point for `python -m postsift`."""

import sys

from postsift.cli import main

sys.exit(main())
