"""The `recreation.*` settings."""

from lob_pipeline.settings.section import Cadence, Section, Seed, added, setting

BUSY_DAY_WINDOWS = 6000


class SampleSettings(Section):
    window: int = setting(100, "Snapshots in a window (the paper's S).", ge=2, le=2000)
    price_range: int = setting(8, "Prices within this many ticks, less one, are encoded (k).", ge=1, le=100)
    winsorize: float = setting(0.005, "Share of training volumes clipped at each end.", ge=0, lt=0.5)
    busy_day_windows: int = added(
        1500, f"Evenly spaced windows trained on from a day that has over {BUSY_DAY_WINDOWS:,}; 0 for all.", ge=0
    )
    flat_windows: int = added(
        1500, "Most windows, evenly spaced, that ridge, linear SVR and XGBoost train or validate on; 0 for all.", ge=0
    )


class LobrmSettings(Section):
    epochs: int = setting(60, "Most passes over the training windows.", ge=1)
    patience: int = setting(10, "Epochs without a better validation loss before stopping; 0 never stops.", ge=0)
    learning_rate: float = setting(5e-4, "RMSprop's step size.", gt=0)
    batch_size: int = setting(64, "Windows in a step.", ge=1)
    epoch_windows: int = added(
        1500,
        "With `patience`, an epoch draws this many windows, or an eighth of all if that is more; 0 for all. "
        "Such epochs stop after half of `patience` without a gain of 1%.",
        ge=0,
    )

    def windows_of_an_epoch(self, windows: int) -> int:
        """Neighbouring windows are nearly the same, so a pass over all would judge progress too seldom."""
        return min(max(self.epoch_windows, windows // 8), windows) if self.patience and self.epoch_windows else windows


class RecreationSettings(Section):
    models: tuple[str, ...] = setting(
        ("lobrm_decay_t", "ladder", "xgboost", "ridge", "best_size", "last_seen", "median"),
        "Models to train: built-in names, or [your own](recreate.md#your-own-model) as `module:Class`.",
        min_length=1,
    )
    parameters: dict[str, bool | int | float | str] = setting(
        {}, "The settings of a model of your own, as `recreation.parameters.MODEL.NAME`."
    )
    seeds: tuple[Seed, ...] = setting((0,), "One model is trained for each seed.", min_length=1)
    train_days: int = setting(3, "Most training days in a fold; one day validates and one tests.", ge=1)
    history_days: int = added(60, "Most training days of `ladder`: the fold's, and those before them.", ge=1)
    retrain: Cadence = setting("week", "How often the walk-forward chain retrains.")
    pooled_symbols: tuple[str, ...] = setting(
        (), "Symbols of the pooled model. Unset, all whose spread is mostly one tick."
    )
    samples: SampleSettings = SampleSettings()
    lobrm: LobrmSettings = LobrmSettings()
