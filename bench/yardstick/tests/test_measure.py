import os
import sys
import unittest

from ..contenders import Contender
from ..measure import Method, measure
from ..results import Result
from ..workloads import WORKLOADS

# Answers the first bytes of one connection with the value of an expression, and ends its output.
SERVER = """
import signal, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
connection, _ = listener.accept()
data = connection.recv(4096)
connection.sendall(%s)
connection.shutdown(socket.SHUT_WR)
signal.alarm(30)
signal.pause()
"""


def server(name: str, answer: str) -> Contender:
    return Contender(name, [sys.executable, "-c", SERVER % answer, "{port}"])


def run(workload: str, *contenders: Contender) -> Result:
    core = min(os.sched_getaffinity(0))
    return measure(WORKLOADS[workload], Method(core, core, rounds=1), contenders,
                   baseline=contenders[0].name)


class Failures(unittest.TestCase):
    def test_a_wrong_answer_gets_no_figures_and_spares_the_others(self) -> None:
        result = run("startup", server("wrong", "data.upper()"), server("right", "data"))
        self.assertIn("wrong first reply", result.errors["wrong"])
        self.assertEqual(list(result.samples), ["right"])
        self.assertEqual(result.baseline, "right")

    def test_an_echo_does_not_pass_for_a_frame_decoder(self) -> None:
        self.assertIn("half a frame", run("frames", server("echo", "data")).errors["echo"])

    def test_a_server_that_exits_is_reported_with_its_output(self) -> None:
        result = run("echo", Contender("gone", [sys.executable, "-c", "print('no such flag')"]))
        self.assertEqual(result.errors, {"gone": "did not start listening\nno such flag"})

    def test_a_micro_benchmark_must_print_every_figure(self) -> None:
        short = Contender("short", [sys.executable, "-c", """print('{"execute_ns": 1}')"""])
        self.assertEqual(run("micro", short).errors,
                         {"short": "printed no timer_ns, schedule_ns, pipeline_ns"})
