"""From a fold to scored, registered models and recreated books."""
