"""Fills, accounts and the environment: the rules that every strategy plays by."""
