"""The trading paper's rules: a position of 1, taken at the best price. With their environment and backtest."""
