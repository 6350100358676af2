"""Times a call, in µs."""

import statistics
import time
from collections.abc import Callable

import torch

SLOW = 100_000  # a call that takes this long is timed once


class GpuStopwatch:
    """Times as heddle_bench does: by events, with L2 flushed and the stream held until the call is enqueued."""

    LONGEST_HOLD = 2**24  # in cycles; a call that synchronises outlasts any

    def __init__(self) -> None:
        self.flush = torch.zeros(torch.cuda.get_device_properties().L2_cache_size)  # four times its size

    def __call__(self, call: Callable[[], object]) -> float:
        """The median, for a call that has run before."""
        hold = 2**19
        while (first := self._once(call, hold))[1] and hold < self.LONGEST_HOLD and first[0] < SLOW:
            hold *= 4
        if first[0] >= SLOW:
            return first[0]
        runs = int(min(max(5000 / first[0], 1), 9)) | 1
        return statistics.median(self._once(call, 2 * hold)[0] for _ in range(runs))

    def _once(self, call: Callable[[], object], hold: int) -> tuple[float, bool]:
        """The time, and whether the GPU had to wait for the host."""
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda._sleep(hold)
        self.flush.sum()
        start.record()
        call()
        stop.record()
        waited = start.query()
        stop.synchronize()
        return 1e3 * start.elapsed_time(stop), waited


def time_on_cpu(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1e6 * (time.perf_counter() - start)
