"""What the ladder model remembers about each price."""
