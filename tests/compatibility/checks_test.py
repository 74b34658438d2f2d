"""Shows that the checks of the frozen programs fail when they should, and only then."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent

HEADER = """#pragma once
namespace seine {
namespace detail {
void hidden();
template <class T> struct Base {
  void inherited();
 protected:
  virtual void take(T value) = 0;
};
struct Token { void reset(); };
}
enum class Colour { red, green };
struct PenOptions { int width = 0; int height = 0; };
using Cap = detail::Token;
inline constexpr int limit = 1;
void draw(int);
void draw(double);
template <class T> struct Box { T get(); };
class Pen : public detail::Base<int> {
 public:
  Pen();
  Pen(const Pen&);
  Pen& operator=(Pen&&);
  virtual ~Pen();
  void lift(long) = delete;
 protected:
  void help();
 private:
  void secret();
};
class Quill final : public Pen {
 public:
  void take(int) override;
 protected:
  void unreachable();
};
template <class T> constexpr int size = 1;
struct Ink { explicit Ink(int); };
struct Pipeline { template <class H> H& add_last(int); };
}
#define SEINE_PENS 2
"""

PROGRAM = """#include <seine/pen.hpp>
using namespace seine;
struct Mine : Pen {
  Mine() : Pen() {}
  void take(int) override { help(); inherited(); }
};
void use(Pipeline& pipeline, Cap cap, Box<char> box, Quill*, Ink*) {
  PenOptions options{.width = limit, .height = SEINE_PENS};
  options.height = size<char>;
  draw(1); draw(1.0);
  (void)Colour::red; (void)Colour::green;
  cap.reset(); box.get();
  pipeline.add_last<Ink>(1);
}
"""


class FolderTest(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def expect(self, command: list[str], complaint: str | None) -> None:
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.assertEqual(run.returncode, 0 if complaint is None else 1, run.stdout)
        self.assertIn(complaint or "", run.stdout)


class Frozen(FolderTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("0.1/one.cpp", "int a;\nint b;\n")
        self.write("0.1/two.cpp", "int c;\n")
        self.check(None, "-DRENEW=0.1")

    def check(self, complaint: str | None, *flags: str) -> None:
        self.expect([os.environ.get("CMAKE", "cmake"), f"-DRELEASES={self.root}", *flags,
                     "-P", str(HERE / "frozen.cmake")], complaint)

    def test_passes_a_checkout_with_either_line_ending(self) -> None:
        self.check(None)
        for name in ("0.1/one.cpp", "0.1.sha256"):
            self.write(name, (self.root / name).read_text().replace("\n", "\r\n"))
        self.check(None)

    def test_names_an_edited_file(self) -> None:
        self.write("0.1/one.cpp", "int a;\nint b; \n")
        self.check("0.1/one.cpp was edited")

    def test_names_an_added_file(self) -> None:
        self.write("0.1/three.hpp", "")
        self.check("0.1/three.hpp was added")

    def test_names_a_removed_file(self) -> None:
        (self.root / "0.1/two.cpp").unlink()
        self.check("0.1/two.cpp was removed")

    def test_misses_a_folder_that_has_left_its_manifest(self) -> None:
        (self.root / "0.1").rename(self.root / "old")
        self.check("0.1/one.cpp was removed")

    def test_wants_a_manifest_for_a_new_folder(self) -> None:
        self.write("0.2/new.cpp", "")
        self.check("0.2/new.cpp was added")
        self.check(None, "-DRENEW=0.2")
        self.check(None)

    def test_renews_only_a_folder_that_exists(self) -> None:
        self.check("RENEW must name a folder", "-DRENEW=0.3")


class Whole(FolderTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("include/seine/pen.hpp", HEADER)
        self.write("include/seine/detail/part.hpp", "")
        self.write("0.1/pen.cpp", PROGRAM)

    def check(self, complaint: str | None) -> None:
        self.expect([sys.executable, "-B", str(HERE / "whole.py"), str(self.root / "include"),
                     str(self.root)], complaint)

    def test_asks_for_nothing_private_or_exempt(self) -> None:
        self.check(None)

    def test_names_each_kind_of_gap(self) -> None:
        for old, new, complaint in [
            ("draw(1.0);", "", "pen.hpp:17: no program uses seine::draw(double)"),
            ("(void)Colour::green;", "", "uses seine::Colour::green"),
            ("= limit", "= 1", "uses seine::limit"),
            ("size<char>", "1", "uses seine::size"),
            ("SEINE_PENS", "2", "pen.hpp: no program uses SEINE_PENS"),
            ("box.get();", "", "uses seine::Box::get()"),
            ("help();", "", "uses seine::Pen::help()"),
            ("inherited();", "", "uses seine::detail::Base::inherited()"),
            ("cap.reset();", "", "uses seine::detail::Token::reset()"),
            ("Quill*, ", "", "uses seine::Quill"),
            ("pipeline.add_last<Ink>(1);", "", "uses seine::Ink::Ink(int)"),
            ("take(int) override", "other()", "overrides seine::detail::Base::take(T)"),
            (", .height = SEINE_PENS", "", "all the fields of seine::PenOptions"),
            ("draw(1);", "paint(1);", "does not compile"),
        ]:
            with self.subTest(old):
                self.write("0.1/pen.cpp", PROGRAM.replace(old, new))
                self.check(complaint)

    def test_takes_new_api_from_the_next_folder(self) -> None:
        self.write("include/seine/new.hpp", "#pragma once\nnamespace seine { void erase(); }\n")
        self.check("seine/new.hpp: no program includes it")
        self.check("uses seine::erase()")
        self.write("0.2/new.cpp", "#include <seine/new.hpp>\nvoid use() { seine::erase(); }\n")
        self.check(None)


if __name__ == "__main__":
    unittest.main()
