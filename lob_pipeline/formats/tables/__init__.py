"""A user's tables of trades and of quotes."""
