"""Memory from Arrow's pool, which reuses it where Python and NumPy would have the system clear new pages each time.

That matters to a reader, which makes and drops hundreds of megabytes a second.
"""

import numpy as np
import pyarrow as pa


def empty_bytes(count: int) -> memoryview:
    return memoryview(pa.allocate_buffer(count)).cast("B")


def empty_integers(count: int) -> np.ndarray:
    return np.frombuffer(pa.allocate_buffer(8 * count), np.int64)
