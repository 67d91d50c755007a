"""The tasks behind the assets: what each needs, its key, and how it loads, calls and stores."""
