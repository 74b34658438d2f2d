import json
import unittest

from .. import console
from ..results import Result, spread
from ..workloads import WORKLOADS
from .fixtures import result, sample


class Statistics(unittest.TestCase):
    def test_a_ratio_pairs_the_rounds(self) -> None:
        # The ratio of the medians would be 1.
        rates = {"netty": [100, 200, 400], "seine": [200, 100, 800]}
        samples = {name: [sample(rate) for rate in each] for name, each in rates.items()}
        self.assertEqual(Result(WORKLOADS["echo"], "netty", samples).ratio("seine", "ops_per_s"), 2)

    def test_a_lower_cost_gives_a_higher_ratio(self) -> None:
        echo = result("echo", {"netty": sample(100), "seine": sample(200, p99_us=25)})
        self.assertEqual(echo.ratio("seine", "cpu_us"), 2)
        self.assertEqual(echo.ratio("seine", "p99_us"), 4)

    def test_a_cost_of_zero_has_no_ratio(self) -> None:
        idle = result("idle", {"netty": {"bytes_per_connection": 9},
                               "seine": {"bytes_per_connection": 0}})
        self.assertIsNone(idle.ratio("seine", "bytes_per_connection"))
        self.assertRegex(console.table("idle", idle), r"seine +0 +- ")

    def test_the_spread_is_the_interquartile_range_over_the_median(self) -> None:
        self.assertEqual(spread([1, 90, 100, 110, 1000]), 0.2)
        self.assertEqual(spread([5]), 0)

    def test_the_split_of_cpu_time_takes_the_ticks_of_all_rounds(self) -> None:
        rounds = [sample(1e6, user_us=user, sys_us=1 - user) for user in (0, 0, 0, 1)]
        medians = Result(WORKLOADS["echo"], "seine", {"seine": rounds}).medians("seine")
        self.assertEqual((medians["user_us"], medians["sys_us"]), (0.25, 0.75))

    def test_a_result_survives_json(self) -> None:
        echo = result("echo", {"netty": sample(100)})
        echo.about["netty"] = "Netty 4.2.7"
        echo.errors["asio"] = "wrong first reply"
        self.assertEqual(Result.from_json(json.loads(json.dumps(echo.to_json()))), echo)
