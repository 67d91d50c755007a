"""Recreating the deep book from trades and quotes: LOBRM, its rivals and their scores."""
