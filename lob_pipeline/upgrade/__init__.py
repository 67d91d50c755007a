"""Brings a data folder of an earlier format up to today's."""
