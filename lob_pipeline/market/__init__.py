"""The neutral schema, instruments and their hours, cleaning, snapshots, folds and the simulator."""
