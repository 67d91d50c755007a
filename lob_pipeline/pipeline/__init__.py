"""A data folder as a whole: what is due, stale or damaged, and bringing it up to date.

Start with `updating`, which says what a run does, and `pipeline`, which joins the folder to the engine.

- A run's steps: `unread_overrides`, `staleness`, `repair`, `walking` and `aliases`.
- What the folder holds: `partitions` and `checks` for Dagster, and `status`.
- Recreating files that stay outside it: `given_days`, `choosing` and `cautions`.
- Other commands: `forgetting`, `sweeps`, and `reading` for any that must leave it unchanged.
"""
