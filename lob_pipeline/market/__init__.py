"""LOBSTER files, the calendar, cleaning, snapshots, folds and the simulator."""
