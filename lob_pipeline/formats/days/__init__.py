"""From the rows of any reader to symbol-days: a file gives a piece of each day, and a day joins its pieces."""
