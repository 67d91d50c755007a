"""Trading on the book: the rules, the environment, PPO and the backtest."""
