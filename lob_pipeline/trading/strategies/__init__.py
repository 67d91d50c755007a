"""Strategies that need no network."""
