"""A data folder as a whole: what is due, stale or damaged, and bringing it up to date."""
