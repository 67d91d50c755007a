"""From LOBSTER order-book files to book recreation models and backtested trading policies."""
