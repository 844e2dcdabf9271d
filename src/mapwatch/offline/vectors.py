"""Between Arrow and NumPy, and across the cores.

pyarrow's own conversions import pandas, which takes longer than scoring a small run. So this
package hands Arrow nothing but Arrow arrays, not even a Python scalar.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapwatch.arrays import Bools, Column, whole


def to_arrow(numbers: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def to_numpy(numbers: Column) -> NDArray[Any]:
    """A read-only view of numbers that have no null among them."""
    return np.from_dlpack(whole(numbers))


def to_flags(booleans: Column) -> Bools:
    return to_numpy(booleans.cast(pa.uint8())).view(bool)


def in_parallel[Piece, Result](
    work: Callable[[Piece], Result], pieces: Iterable[Piece]
) -> Iterator[Result]:
    """Results in order. Unlike `Executor.map`, it holds only a few pieces at a time."""
    threads = pa.cpu_count()
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for piece in pieces:
            pending.append(pool.submit(work, piece))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
