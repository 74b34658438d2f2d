"""The samples of one workload, their statistics, and their form in JSON."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from .workloads import Workload

Sample = dict[str, float]


def spread(values: Sequence[float]) -> float:
    """The interquartile range as a share of the median."""
    if len(values) < 2:
        return 0
    low, middle, high = statistics.quantiles(values, method="inclusive")
    return (high - low) / (middle or 1)


def paired_ratio(above: Sequence[Sample], below: Sequence[Sample], key: str) -> float | None:
    """The median of the ratios within each round, in which slow drift cancels out."""
    ratios = [a[key] / b[key] for a, b in zip(above, below, strict=True) if b[key] > 0]
    return statistics.median(ratios) if ratios else None


@dataclass
class Result:
    workload: Workload
    baseline: str = ""
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    """One for each round, of each contender that has not failed."""
    about: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    def median(self, name: str, key: str) -> float:
        return statistics.median(sample[key] for sample in self.samples[name])

    def ratio(self, name: str, key: str) -> float | None:
        """How many times better than the baseline: every figure but the rate is a cost."""
        own, baseline = self.samples[name], self.samples[self.baseline]
        if key == "ops_per_s":
            return paired_ratio(own, baseline, key)
        return paired_ratio(baseline, own, key)

    def medians(self, name: str) -> Sample:
        samples = self.samples[name]
        row = {key: self.median(name, key) for key in samples[0]}
        row["spread"] = spread([sample[self.workload.figures[0]] for sample in samples])
        if "cpu_us" in row:
            # One round has too few ticks to split the time between user and system.
            user = sum(sample["user_us"] * sample["ops"] for sample in samples)
            system = sum(sample["sys_us"] * sample["ops"] for sample in samples)
            row["user_us"] = row["cpu_us"] * (user / (user + system or 1))
            row["sys_us"] = row["cpu_us"] - row["user_us"]
        return row

    def to_json(self) -> dict[str, object]:
        contenders = {
            name: {"medians": self.medians(name), "about": self.about.get(name, ""),
                   "ratios": {key: self.ratio(name, key) for key in self.workload.figures},
                   "samples": samples}
            for name, samples in self.samples.items()}
        return {"settings": asdict(self.workload), "baseline": self.baseline,
                "contenders": contenders, "errors": self.errors}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Result":
        rows = data["contenders"].items()
        return Result(Workload(**data["settings"]), data["baseline"],
                      samples={name: row["samples"] for name, row in rows},
                      about={name: row["about"] for name, row in rows}, errors=data["errors"])
