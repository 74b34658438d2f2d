"""Made-up results."""

from ..results import Result, Sample
from ..workloads import WORKLOADS


def sample(rate: float, **others: float) -> Sample:
    """A round of a server that fills its core."""
    cost = 1e6 / rate
    return {"ops": rate, "ops_per_s": rate, "cpu_us": cost, "user_us": cost / 4,
            "sys_us": cost * 3 / 4, "p99_us": 100, "server_busy": 1, "load_busy": 0.5, **others}


def result(workload: str, samples: dict[str, Sample]) -> Result:
    """One round, with the first contender as the baseline."""
    return Result(WORKLOADS[workload], next(iter(samples)),
                  {name: [one] for name, one in samples.items()})
