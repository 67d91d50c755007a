"""Trading on a recorded book, by two sets of rules.

`one_share` has the paper's: a position of 1, taken at the best price. `exchange` plays orders of any size and kind.
A strategy of `strategies` plays by either, and `ppo` trains agents for both.
"""
