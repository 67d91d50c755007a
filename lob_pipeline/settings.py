"""The one tree of settings behind `lob.toml`, `--set` and Dagster's launchpad."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, field_validator

from lob_pipeline.errors import UndeclaredSetting
from lob_pipeline.hours import checked_calendar, checked_zone, session_seconds

Cadence = Literal["day", "week", "month", "quarter", "year"]
FillModel = Literal["realistic", "paper"]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
BUSY_DAY_WINDOWS = 6000


def setting(default: Any, text: str, **limits: Any) -> Any:
    return Field(default, description=text, **limits)


def added(default: Any, text: str, **limits: Any) -> Any:
    """A setting that is newer than data format 1.

    It counts in a result's key only when it differs from its default, so adding one refreshes no stored result.
    Those results must therefore still be right under that default, which may never change.
    """
    return setting(default, text, json_schema_extra={"added": True}, **limits)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    def only_given(self) -> Self:
        """A copy that holds no defaults, so that reading a setting that was not given raises."""
        copy = self.model_copy()
        for name, value in self:
            if isinstance(value, Section):
                vars(copy)[name] = value.only_given()
            elif name not in self.model_fields_set:
                del vars(copy)[name]
        return copy

    if not TYPE_CHECKING:  # a type checker would take it to allow any name

        def __getattr__(self, name: str) -> Any:
            if name in type(self).model_fields:
                raise UndeclaredSetting(
                    f"{type(self).__name__}.{name} is read by work that does not declare it, so changing it would "
                    "refresh nothing. Name it in the stage's `Recipe`, or its section in the model's `Entry(reads=)`."
                )
            return super().__getattr__(name)


class MarketSettings(Section):
    timezone: str = added("", "The exchange's time zone, such as Asia/Shanghai. Unset, the calendar's, or New York.")
    sessions: tuple[str, ...] = added(
        (), 'Local hours in the order of a trading day, such as ["21:00-23:00", "09:00-15:00"]. Unset, the calendar\'s.'
    )
    calendar: str = added(
        "", "An exchange_calendars name. Unset, XNAS; but with sessions, any date with data is a trading day."
    )
    venue: str = added("", "The venue to import from files that hold several, as they name it. Venues are never mixed.")
    open_margin_minutes: float = setting(30.0, "Minutes dropped after a day's first open.", ge=0, le=390)
    close_margin_minutes: float = setting(30.0, "Minutes dropped before a day's last close.", ge=0, le=390)
    tick_size: float | None = setting(None, "The price step. Unset, each day's quotes show it.", ge=1e-9)
    size_unit: float | None = added(
        None, "The step between sizes, such as 0.001. Unset, the last decimal place of each day's best sizes.", ge=1e-9
    )
    multiplier: float = added(1.0, "Cash gained on a size of 1 when the price rises by 1.", gt=0)
    currency: str = added("USD", "The currency of prices, fees and profit.")

    @field_validator("tick_size", "size_unit")
    @classmethod
    def _exact_in_decimals(cls, step: float | None) -> float | None:
        if step and round(step, 9) != step:
            raise ValueError("It must have at most nine decimal places")
        return step

    @field_validator("currency")
    @classmethod
    def _currency_code(cls, code: str) -> str:
        if not (code.isalnum() and 2 <= len(code) <= 10):
            raise ValueError("Give its letters, such as USD or CNY")
        return code.upper()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        return name and checked_zone(name)

    @field_validator("sessions")
    @classmethod
    def _sessions_in_order(cls, sessions: tuple[str, ...]) -> tuple[str, ...]:
        session_seconds(sessions)
        return sessions

    @field_validator("calendar")
    @classmethod
    def _known_calendar(cls, name: str) -> str:
        return name and checked_calendar(name)


class SampleSettings(Section):
    window: int = setting(100, "Snapshots in a window (the paper's S).", ge=2, le=2000)
    price_range: int = setting(8, "Prices within this many ticks, less one, are encoded (k).", ge=1, le=100)
    winsorize: float = setting(0.005, "Share of training volumes clipped at each end.", ge=0, lt=0.5)
    busy_day_windows: int = added(
        1500, f"Evenly spaced windows trained on from a day that has over {BUSY_DAY_WINDOWS:,}; 0 for all.", ge=0
    )


class LobrmSettings(Section):
    epochs: int = setting(60, "Most passes over the training windows.", ge=1)
    patience: int = setting(10, "Epochs without a better validation loss before stopping; 0 never stops.", ge=0)
    learning_rate: float = setting(5e-4, "RMSprop's step size.", gt=0)
    batch_size: int = setting(64, "Windows in a step.", ge=1)


class RecreationSettings(Section):
    models: tuple[str, ...] = setting(
        ("lobrm_decay_t", "ladder", "xgboost", "ridge", "last_seen", "median"), "Models to train.", min_length=1
    )
    seeds: tuple[Seed, ...] = setting((0,), "One model is trained for each seed.", min_length=1)
    train_days: int = setting(3, "Most training days in a fold; one day validates and one tests.", ge=1)
    retrain: Cadence = setting("week", "How often the walk-forward chain retrains.")
    pooled_symbols: tuple[str, ...] = setting(
        (), "Symbols of the pooled model. Unset, all whose spread is mostly one tick."
    )
    samples: SampleSettings = SampleSettings()
    lobrm: LobrmSettings = LobrmSettings()


class SegmentSettings(Section):
    length: int = setting(10_000, "Book rows in a training segment.", ge=50)
    per_day: int = setting(5, "Most segments taken from a day.", ge=1)
    count: int = setting(25, "Segments drawn for training, one for each environment.", ge=1, le=1000)
    selection: Literal["largest_move", "random"] = setting("largest_move", "How a day's segments are chosen.")


class RuleSettings(Section):
    latency_ms: float = setting(1.0, "Delay from decision to fill under realistic fills.", ge=0)
    fee: float = setting(
        0.003, "Cash for each realistic fill of size 1; for a US stock below $1, at most 0.3% of its price.", ge=0
    )
    fee_rate: float = added(
        0.0, "A further fee, as a share of each realistic fill's value: 0.0001 is 0.01%.", ge=0, lt=1
    )
    stop_ends_day: bool = setting(False, "Whether a stop loss also ends the day's trading.")
    decision_interval: int = setting(1, "The agent acts on every nth chance to decide.", ge=1)


class PpoSettings(Section):
    steps: int = setting(1_000_000, "Environment steps of training.", ge=1)
    segment_plays: int = setting(0, "If above 0, play the segments this many times instead.", ge=0)
    rollout_steps: int = setting(256, "Steps of each environment between updates.", ge=2)
    batch_size: int = setting(1600, "Steps in a minibatch.", ge=2)
    epochs: int = setting(2, "Passes over each rollout.", ge=1)
    learning_rate: float = setting(3e-3, "Step size.", gt=0)
    anneal: bool = setting(True, "Lower the step size to zero over the training.")
    weight_decay: float = setting(60.0, "Pull of the first layer's weights towards zero.", ge=0)
    volume_noise: float = setting(0.7, "Noise added to the scaled volumes in training, as a deviation.", ge=0)
    entropy: float = setting(0.2, "Weight of the entropy bonus.", ge=0)
    gamma: float = setting(0.9, "Discount for each decision.", ge=0, le=1)
    gae_lambda: float = setting(0.8, "Bias against variance in the advantages.", ge=0, le=1)
    shaping_horizon: int = setting(
        3000, "Training marks a position to the mid about this many book rows ahead; 0 for no shaping.", ge=0
    )
    mirror: bool = setting(True, "Train every other play of a segment on its mirror image.")
    mask_actions: bool = setting(False, "Rule out actions that can do nothing in the present position.")
    price_features: bool = setting(False, "Add past price changes to the state.")
    fill_model: FillModel = setting("realistic", "Fills in training and validation.")
    validate_on: Literal["days", "segments"] = setting("days", "What checkpoints are compared on.")
    checkpoints: int = setting(10, "Times that the policy is validated; the best is kept.", ge=1)
    sample_actions: bool = setting(False, "Sample actions in backtests, rather than take the likeliest.")


class TuningSettings(Section):
    trials: int = setting(10, "Trials of Bayesian optimization for each state, in studies.", ge=1, le=200)
    trial_steps: int = setting(400_000, "Environment steps of a trial; 0 for a full training.", ge=0)


class TradingSettings(Section):
    states: tuple[Literal[201, 202, 203], ...] = setting((202,), "State definitions to train.", min_length=1)
    seeds: tuple[Seed, ...] = setting((0,), "One policy is trained for each state and seed.", min_length=1)
    train_days: int = setting(60, "Most training days in a fold.", ge=1)
    validation_days: int = setting(22, "Most validation days in a fold.", ge=1)
    test_days: int = setting(20, "Most test days in a fold.", ge=1)
    retrain: Cadence = setting("month", "How often the walk-forward chain retrains.")
    edge_ticks: int = setting(0, "Further book rows dropped at each end of a day (the paper's 200,000).", ge=0)
    segments: SegmentSettings = SegmentSettings()
    rules: RuleSettings = RuleSettings()
    ppo: PpoSettings = PpoSettings()
    tuning: TuningSettings = TuningSettings()

    @property
    def training_steps(self) -> int:
        return self.ppo.segment_plays * self.segments.count * self.segments.length or self.ppo.steps


class StudySettings(Section):
    seeds: tuple[Seed, ...] = setting((0, 1, 2), "Seeds of each recreation model.", min_length=1)
    ode_seeds: int = setting(1, "How many of them the slow ODE kernel gets.", ge=1)
    trading_seeds: tuple[Seed, ...] = setting((0, 1, 2), "Seeds of each ensemble of policies.", min_length=1)
    transfer_from: str = setting("", "The source symbol of the transfer study. Unset, the latest earlier one.")
    latencies_ms: tuple[NonNegativeFloat, ...] = setting((0, 0.1, 1, 10, 100), "Latencies tried.", min_length=1)
    fees: tuple[NonNegativeFloat, ...] = setting((0, 0.001, 0.003, 0.005), "Values of `trading.rules.fee` tried.")


class RuntimeSettings(Section):
    """How work is carried out. These change no result's key."""

    workers: int = setting(0, "Pieces of work at once; 0 means one a core, or all that the cluster takes.", ge=0)
    scheduler: str = setting("", "Address of a Dask scheduler, such as tcp://host:8786, to send the work to.")
    schedule: str = setting("0 6 * * *", "When the daily schedule looks for work, as cron in New York time.")
    quiet_seconds: float = setting(60.0, "The schedule and sensor leave a file until it is unchanged this long.", ge=0)
    checkpoint_seconds: float = setting(30.0, "Least time between saves of a training's progress.", ge=0)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "Where recreation networks train.")
    dagster_port: int = setting(3000, "Port of the Dagster UI.", ge=1, le=65535)
    mlflow_port: int = setting(5050, "Port of the MLflow UI, also used in links to runs.", ge=1, le=65535)


class Settings(Section):
    market: MarketSettings = MarketSettings()
    recreation: RecreationSettings = RecreationSettings()
    trading: TradingSettings = TradingSettings()
    study: StudySettings = StudySettings()
    runtime: RuntimeSettings = RuntimeSettings()


PRESETS: dict[str, dict[str, Any]] = {
    "quick": {
        "recreation.lobrm.epochs": 6,
        "recreation.lobrm.learning_rate": 1e-3,
        "trading.ppo.steps": 400_000,
        "trading.ppo.checkpoints": 4,
        "trading.tuning.trials": 5,
        "trading.tuning.trial_steps": 100_000,
        "study.seeds": (0,),
        "study.trading_seeds": (0, 1),
    },
    "standard": {},
    "paper": {
        "recreation.lobrm.epochs": 150,
        "recreation.lobrm.patience": 0,
        "recreation.lobrm.learning_rate": 2e-4,
        "recreation.lobrm.batch_size": 512,
        "trading.ppo.segment_plays": 30,
        "trading.ppo.rollout_steps": 128,
        "trading.ppo.batch_size": 128,
        "trading.ppo.epochs": 10,
        "trading.ppo.learning_rate": 3.2e-4,
        "trading.ppo.entropy": 0.0089,
        "trading.ppo.weight_decay": 0.0,
        "trading.ppo.volume_noise": 0.0,
        "trading.ppo.anneal": False,
        "trading.ppo.gamma": 0.99,
        "trading.ppo.gae_lambda": 0.95,
        "trading.ppo.shaping_horizon": 0,
        "trading.ppo.mirror": False,
        "trading.ppo.fill_model": "paper",
        "trading.ppo.validate_on": "segments",
        "trading.ppo.sample_actions": True,
        "trading.tuning.trial_steps": 0,
        "study.trading_seeds": tuple(range(30)),
    },
}
