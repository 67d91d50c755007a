"""Plans tasks, gives each a key, and runs those that have no result yet. It knows nothing of order books."""
