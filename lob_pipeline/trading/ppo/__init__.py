"""The PPO agent, its training and its tuning."""
