"""Winsorizing and the time-weighted z-score (eq. 1-2), fitted on the training part alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lob_pipeline.market.schema import LOT, SIDES
from lob_pipeline.market.snapshots import LEVELS


@dataclass(frozen=True)
class Scale:
    """One group of volumes, in hundreds of shares."""

    low: float
    high: float
    mean: float
    std: float

    def z(self, shares: np.ndarray) -> np.ndarray:
        return (shares / LOT - self.mean) / self.std

    def winsorized_z(self, shares: np.ndarray) -> np.ndarray:
        return self.z(np.clip(shares, self.low * LOT, self.high * LOT)).astype(np.float32)

    def shares(self, z: np.ndarray) -> np.ndarray:
        return np.maximum((z.astype(np.float64) * self.std + self.mean) * LOT, 0)


Scales = Mapping[str, Scale]  # "top", "trade", and the deep levels of "ask" and of "bid"


def size_columns() -> dict[str, list[str]]:
    """The snapshot columns that each scale pools."""
    deep = {side: [f"{side}_size_{level}" for level in range(2, LEVELS + 1)] for side in SIDES}
    return {"top": ["ask_size_1", "bid_size_1"], **deep, "trade": ["trade_size"]}


def column_matrix(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    return np.stack([table[name].to_numpy() for name in names], axis=1)


def fit_scale(shares: np.ndarray, weights: np.ndarray, winsorize: float) -> Scale:
    """`shares` has one row for each weight. The quantiles are unweighted."""
    low, high = np.quantile(shares / LOT, [winsorize, 1 - winsorize])
    lots = np.clip(shares / LOT, low, high)
    mean = np.average(lots.mean(axis=1), weights=weights)
    std = np.sqrt(np.average(((lots - mean) ** 2).mean(axis=1), weights=weights))
    return Scale(float(low), float(high), float(mean), float(std) if std > 1e-9 else 1.0)


def holding_times(snapshots: pa.Table) -> np.ndarray:
    """How long each snapshot of one day stood: 0 for the last, and for the last before a halt or break."""
    time_ns = snapshots["time_ns"].to_numpy()
    halts_so_far = snapshots["run"].to_numpy()
    return np.append(np.diff(time_ns) * (np.diff(halts_so_far) == 0), 0).astype(np.float64)


def fit_scales(training_days: Sequence[pa.Table], winsorize: float) -> dict[str, Scale]:
    """`training_days` holds the training snapshots, one table a day."""
    snapshots = pa.concat_tables(training_days, promote_options="permissive")  # only some may have fractional sizes
    times = np.concatenate([holding_times(day) for day in training_days])
    return {
        group: fit_scale(column_matrix(snapshots, names), np.ones_like(times) if group == "trade" else times, winsorize)
        for group, names in size_columns().items()
    }


def standardize(snapshots: pa.Table, scales: Scales) -> pa.Table:
    for group, names in size_columns().items():
        for name in names:
            z = pa.array(scales[group].winsorized_z(snapshots[name].to_numpy()))
            snapshots = snapshots.set_column(snapshots.column_names.index(name), name, z)
    return snapshots
