"""The `lob` command. Each command imports what it needs when it runs, so that `--help` and `sql` stay quick."""

import sys

from lob_pipeline.errors import LobError, explain, is_disk_full
from lob_pipeline.garbage import collect_less_often


def main() -> None:
    collect_less_often()
    try:
        from lob_pipeline.cli.commands import app

        app()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if str(error) == "Query interrupted":  # what DuckDB raises for Ctrl-C
            sys.exit(130)
        if not isinstance(error, LobError | OSError) and not is_disk_full(error):
            raise
        sys.exit(f"Error: {explain(error)}")
