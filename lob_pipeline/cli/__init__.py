"""The `lob` command. Each command imports what it needs when it runs, so that `--help` and `sql` stay quick."""

import sys

from lob_pipeline.cli.commands import app
from lob_pipeline.errors import LobError, explain


def main() -> None:
    try:
        app()
    except (LobError, OSError) as error:
        sys.exit(f"Error: {explain(error)}")
