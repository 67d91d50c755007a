"""The `trading.*` settings."""

from typing import Literal, get_args

from lob_pipeline.settings.section import Cadence, Section, Seed, added, setting

State = Literal[201, 202, 203]  # the PPO paper's definitions, by their numbers of inputs
STATES: tuple[int, ...] = get_args(State)
FillModel = Literal["realistic", "paper"]
QueueModel = Literal["auto", "exact", "cautious", "proportional", "front"]


class SegmentSettings(Section):
    length: int = setting(10_000, "Book rows in a training segment.", ge=50)
    per_day: int = setting(5, "Most segments taken from a day.", ge=1)
    count: int = setting(25, "Segments drawn for training, one for each environment.", ge=1, le=1000)
    selection: Literal["largest_move", "random"] = setting("largest_move", "How a day's segments are chosen.")


class RuleSettings(Section):
    latency_ms: float = setting(1.0, "Delay before an order or cancel takes effect, under realistic fills.", ge=0)
    feed_latency_ms: float = added(0.0, "Delay before a strategy sees the market, which adds to `latency_ms`.", ge=0)
    fee: float = setting(
        0.003, "Cash for each realistic fill of size 1; for a US stock below $1, at most 0.3% of its price.", ge=0
    )
    fee_rate: float = added(
        0.0, "A further fee, as a share of each realistic fill's value: 0.0001 is 0.01%.", ge=0, lt=1
    )
    stop_ends_day: bool = setting(False, "Whether a stop loss also ends the day's trading.")
    decision_interval: int = setting(1, "The agent acts on every nth chance to decide.", ge=1)

    @property
    def seeing_ns(self) -> int:
        return round(self.feed_latency_ms * 1e6)

    @property
    def acting_ns(self) -> int:
        return round(self.latency_ms * 1e6)


class OrderSettings(Section):
    queue: QueueModel = added(
        "auto", "How a place in the queue is found. `auto` is `exact` on a day with order ids, and else `cautious`."
    )
    maker_fee: float | None = added(
        None, "Cash for each unit of a resting order that fills; negative for a rebate. Unset, `trading.rules.fee`."
    )
    maker_fee_rate: float | None = added(
        None, "The same as a share of the value. Unset, `trading.rules.fee_rate`.", gt=-1, lt=1
    )
    max_position: float | None = added(
        None, "An order that could take the position beyond this size is rejected. Unset, there is no limit.", gt=0
    )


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
    states: tuple[State, ...] = setting((202,), "State definitions to train.", min_length=1)
    seeds: tuple[Seed, ...] = setting((0,), "One policy is trained for each state and seed.", min_length=1)
    strategies: tuple[str, ...] = added(
        (), "[Strategies](strategies.md) that walk forward beside PPO: built-in names, or `module:Class`."
    )
    parameters: dict[str, bool | int | float | str] = setting(
        {}, "A strategy's own settings, as `trading.parameters.STRATEGY.NAME`. One that is given is not tuned."
    )
    train_days: int = setting(60, "Most training days in a fold.", ge=1)
    validation_days: int = setting(22, "Most validation days in a fold.", ge=1)
    test_days: int = setting(20, "Most test days in a fold.", ge=1)
    retrain: Cadence = setting("month", "How often the walk-forward chain retrains.")
    edge_ticks: int = setting(0, "Further book rows dropped at each end of a day (the paper's 200,000).", ge=0)
    replay: bool = added(
        False,
        "Under overrides of `rules` or `orders`, play what was trained and tuned without them, and train nothing.",
    )
    segments: SegmentSettings = SegmentSettings()
    rules: RuleSettings = RuleSettings()
    orders: OrderSettings = OrderSettings()
    ppo: PpoSettings = PpoSettings()
    tuning: TuningSettings = TuningSettings()

    @property
    def training_steps(self) -> int:
        plays = self.ppo.segment_plays
        return plays * self.segments.count * self.segments.length if plays else self.ppo.steps
