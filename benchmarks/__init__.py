"""Speed and memory beside plain baselines. Run `make bench`."""
