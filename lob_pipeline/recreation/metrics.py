"""Scores of recreated volumes."""

import numpy as np

from lob_pipeline.recreation.scaling import Scale


def absolute_z_errors(predicted: np.ndarray, actual: np.ndarray, scale: Scale) -> np.ndarray:
    """The paper's loss for each label. Both arrays are in shares; only the labels are winsorized."""
    return np.abs(scale.z(predicted) - scale.winsorized_z(actual))


def r_squared(predicted: np.ndarray, actual: np.ndarray) -> tuple[float | None, float | None]:
    """1 - SSE/SST about one pooled mean, and the squared correlation. None where they are undefined."""
    if np.ptp(actual) == 0:
        return None, None
    explained = float(1 - np.mean((predicted - actual) ** 2) / actual.var())
    if np.ptp(predicted) == 0:
        return explained, 0.0
    return explained, float(np.corrcoef(predicted.ravel(), actual.ravel())[0, 1] ** 2)


def scores(predicted: np.ndarray, actual: np.ndarray, scale: Scale) -> dict[str, float | None]:
    l1_z = float(absolute_z_errors(predicted, actual, scale).mean())
    r2, r2_corr = r_squared(scale.z(predicted), scale.winsorized_z(actual).astype(np.float64))
    return {
        "samples": len(actual),
        "l1_z": l1_z,
        "l1_pct": 100 * l1_z * scale.std / scale.mean if scale.mean else None,
        "mae_shares": float(np.abs(predicted - actual).mean()),
        "r2": r2,
        "r2_corr": r2_corr,
    }


def scores_by_level(predicted: np.ndarray, actual: np.ndarray, scale: Scale) -> list[dict[str, float | None]]:
    return [
        {"level": column + 2, **scores(predicted[:, column], actual[:, column], scale)}
        for column in range(actual.shape[1])
    ]


def scores_by_hour(
    predicted: np.ndarray, actual: np.ndarray, scale: Scale, hours: np.ndarray
) -> list[dict[str, float | None]]:
    """For the samples of one day, each of which has its hour in `hours`."""
    rows = []
    for hour in np.unique(hours):
        within = hours == hour
        rows.append(
            {
                "hour": int(hour),
                **scores(predicted[within], actual[within], scale),
                "volume_std_shares": float(actual[within].std()),
            }
        )
    return rows
