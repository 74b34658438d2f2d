import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from .. import chart, report, summary
from ..commands import Failure
from ..paths import ROOT
from .fixtures import result, sample

RATES = {"netty": 1234, "seine": 3702, "seine-epoll": 2468, "seine-coro": 9000, "asio": 1300,
         "libuv": 4936, "netty+coalesce": 1851, "floor-epoll": 5000, "floor-uring": 6170}
FRAMES = result("frames", {name: sample(rate) for name, rate in RATES.items()})


class Table(unittest.TestCase):
    def test_names_the_best_other_peer_and_marks_its_win(self) -> None:
        self.assertEqual(
            summary.markdown([FRAMES]).splitlines()[2],
            "| Frames | 3.00 | 2.00 | 5.00 | 1.00 | 1.50 | **4.00** libuv | netty, 1,230/s |")

    def test_gives_coroutines_a_row_of_their_own(self) -> None:
        self.assertEqual(
            summary.markdown([FRAMES]).splitlines()[3],
            "| Frames, coroutines | **7.29** |  | 5.00 | 1.00 | 1.50 | 4.00 libuv "
            "| netty, 1,230/s |")

    def test_goes_by_cpu_time_where_the_load_is_the_limit(self) -> None:
        https = result("https", {"nginx": sample(1000),
                                 "seine": sample(1000, cpu_us=500, server_busy=0.5, load_busy=1)})
        self.assertEqual(
            summary.markdown([https]).splitlines()[2],
            "| HTTPS, by CPU time | **2.00** |  |  |  |  | 1.00 nginx | nginx, 1,000 µs |")

    def test_refuses_a_run_with_a_failure(self) -> None:
        echo = result("echo", {"netty": sample(100)})
        echo.errors["libuv"] = "did not start listening"
        with self.assertRaisesRegex(Failure, "libuv failed"):
            summary.markdown([echo])


class Chart(unittest.TestCase):
    def test_bars_are_as_long_as_the_tables_figures(self) -> None:
        image = ElementTree.fromstring(chart.svg(summary.markdown([FRAMES])))
        widths = [float(bar.attrib["width"]) for bar in image.findall("{*}rect")]
        self.assertEqual([width / widths[3] for width in widths[:6]], [3, 2, 5, 1, 1.5, 4])
        self.assertIn("libuv", [label.text for label in image.findall("{*}text")])

    def test_that_of_the_performance_page_shows_its_table(self) -> None:
        page = ROOT / "docs/performance.md"
        table = report.TABLE.search(page.read_text("utf-8"))
        assert table, "the page has no table of the yardstick"
        self.assertEqual(page.with_suffix(".svg").read_text("utf-8"), chart.svg(table[0]))


class Page(unittest.TestCase):
    def setUp(self) -> None:
        self.page = Path(self.enterContext(tempfile.TemporaryDirectory()), "page.md")

    def test_only_the_table_is_replaced(self) -> None:
        table = summary.markdown([FRAMES])
        self.page.write_text(f"Before\n{report.BEGIN}\nold\n{report.END}\nAfter\n")
        report.update_page(self.page, table)
        self.assertEqual(self.page.read_text(),
                         f"Before\n{report.BEGIN}\n\n{table}\n{report.END}\nAfter\n")
        self.assertEqual(self.page.with_suffix(".svg").read_text(), chart.svg(table))

    def test_one_without_the_marks_is_left_alone(self) -> None:
        self.page.write_text("Text\n")
        with self.assertRaisesRegex(Failure, "needs one place"):
            report.update_page(self.page, summary.markdown([FRAMES]))
        self.assertEqual(self.page.read_text(), "Text\n")
        self.assertFalse(self.page.with_suffix(".svg").exists())
