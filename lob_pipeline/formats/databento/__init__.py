"""Databento's DBN files, and its CSV export of order-by-order data."""
