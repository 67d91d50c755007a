"""The simulator for orders of any size and kind, each in its place in the queue. It replays a recorded market."""
