"""Statistics that both a study and the pooled report compute."""

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike


def correlation(x: ArrayLike, y: ArrayLike) -> tuple[float | None, float | None]:
    """Pearson's ρ and its p-value, or None where they are undefined."""
    if np.size(x) < 3 or np.ptp(np.asarray(x)) == 0 or np.ptp(np.asarray(y)) == 0:
        return None, None
    result = scipy.stats.pearsonr(x, y)
    return float(result.statistic), float(result.pvalue)
