"""LOBSTER's pairs of CSV files, loose or in archives."""
