"""The report's section for each study."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from lob_pipeline.report import strategies, tables


class Section(NamedTuple):
    title: str
    arrange: Callable[[str, pd.DataFrame], tables.Shown]
    text: str


SECTIONS = {
    "volume_statistics": Section("Volumes (Table 1)", tables.volumes, "From the training part, after winsorizing."),
    "model_comparison": Section(
        "Models (Table 2, Fig. 2)",
        tables.errors,
        "Errors are l1_z, and R² is the squared correlation.",
    ),
    "hourly_loss": Section("Error by hour (Fig. 3)", tables.hours, "The paper, on other data, finds ρ = 0.48."),
    "ablation": Section(
        "Ablation (Table 3)",
        tables.errors,
        "The event simulator (ES), the history compiler (HC), their mean, and the full model with its weighting (WS).",
    ),
    "encoding": Section("Encoding (Table 4)", tables.errors, "ES alone, on the sparse encoding and on plain numbers."),
    "price_trend": Section("Price trend (Table 5)", tables.trends, "Down, same or up over the next five snapshots."),
    "training_size": Section(
        "Training days (Table 6)",
        tables.errors,
        "Each size has its own standardization, so compare the error in size, not in deviations.",
    ),
    "transfer": Section(
        "Transfer", tables.errors, "A model of another stock, trained before this one's test part, with and without WS."
    ),
    "look_ahead": Section(
        "The cost of look-ahead",
        tables.errors,
        "The shuffled split is leaky: each test window's neighbours are in its training set. Its score is no "
        "measure of real use, and its model is not kept.",
    ),
    "pooling": Section(
        "The ladder model",
        tables.errors,
        "It remembers what every quote change showed at each price. Trained on other stocks only, it may use their "
        "later days.",
    ),
    "recreated_depth": Section(
        "True and recreated depth", tables.coverage, "The ladder model, from trades and quotes alone. White is the mid."
    ),
    "depth_uses": Section(
        "What depth is used for",
        tables.depth_uses,
        "Mean absolute errors on test data. Between trades, a model of trade times keeps its last sizes.",
    ),
    "trading_states": Section(
        "PPO by state, and yardsticks",
        tables.profits,
        "Each test day is played whole and on its own. Hindsight is the most that these rules allow. The paper, on 20 "
        "days of INTC in 2019 and without fees or latency, finds all states profitable, 202 better than 201, and no "
        "gain from 203.",
    ),
    "tuning": Section(
        "Tuning", tables.trials, "Gaussian-process optimization of validation profit. The best of many flatters itself."
    ),
    "segment_selection": Section(
        "Selected against random segments",
        tables.profits,
        "The paper trains on the stretches where the price moved most, because they offer more to trade on.",
    ),
    "costs": Section("Latency and fees", tables.costs, "The same strategies, replayed under other fills."),
    "price_features": Section(
        "Prices in the state",
        tables.profits,
        "State 202, plus the mid's change over 100, 1,000 and 10,000 ticks and its distance from recent opens.",
    ),
    "action_imbalance": Section(
        "Idle actions", tables.profits, "Most actions change nothing. Masking them and deciding less often are tried."
    ),
    "strategies": Section(
        "Resting orders",
        strategies.compared,
        "The quoting agent and the other strategies, beside a tuned rule that joins the best price.",
    ),
    "cheap_data": Section(
        "What cheap data costs a backtest",
        strategies.cheap_data,
        "The same orders are played on exact queues and on less data. Profit values each fill at the mid a minute "
        "later, after fees, in the instrument's currency.",
    ),
}
