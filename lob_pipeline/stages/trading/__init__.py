"""From a fold to policies and their backtests."""
