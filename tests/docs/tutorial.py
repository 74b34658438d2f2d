#!/usr/bin/env python3
"""Follows docs/tutorial.md as its reader does, in an empty folder, against an installed Seine.

The text before a block says what to do with it: "Write `FILE`", "Replace `FILE`", "Append to
`FILE`" or "Restart the server". Each command of a console block must print what the page shows,
where a line of "..." stands for any lines. The server gets a free port in place of the page's.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from pages import TUTORIAL, Block, read_page

PAGE_PORT = "8007"
SERVER = "build/server"
SECONDS = 300

Step = tuple[str, list[str]]  # A command, and the lines that it prints.


class Mismatch(Exception):
    pass


def steps_of(block: Block) -> list[Step]:
    steps: list[Step] = []
    for line in block.lines:
        if line.startswith("$ "):
            steps.append((line[2:], []))
        elif line.startswith("^C"):
            steps.append(("^C", [line[2:]]))
        else:
            steps[-1][1].append(line)
    return steps


class Reader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = PAGE_PORT
        self.server: subprocess.Popen[str] | None = None
        self.server_steps: list[Step] = []

    def follow(self, block: Block) -> None:
        if block.language == "console":
            self.follow_console(block)
        elif block.language != "sh":  # That one installs Seine and the packages, as root.
            self.edit(block)

    def edit(self, block: Block) -> None:
        order = re.search(r"(Write|Replace|Append to) `([\w.]+)`[^`]*$", block.lead)
        if not order:
            raise Mismatch("the text before this block names no file")
        file = self.folder / order[2]
        if file.exists() == (order[1] == "Write"):
            raise Mismatch(f"cannot {order[1].lower()} {order[2]} at this point")
        with file.open("a" if order[1] == "Append to" else "w", encoding="utf-8") as out:
            if block.language == "cpp":
                out.write(f'#line {block.first_line} "{TUTORIAL}"\n')
            out.writelines(f"{line}\n" for line in block.lines)

    def follow_console(self, block: Block) -> None:
        steps = steps_of(block)
        if any(command.startswith(SERVER) for command, _ in steps):
            self.server_steps = steps
        if "Restart the server" in block.lead:
            self.kill_server()
            steps = self.server_steps + steps
        for command, shown in steps:
            print(f"$ {command}", flush=True)
            if command.startswith(SERVER):
                printed = self.start_server(command)
            elif command == "^C":
                printed = self.interrupt_server()
            else:
                printed = self.run(command)
            pattern = "".join("(.*\n)*" if line == "..." else re.escape(line) + "\n"
                              for line in shown)
            if not re.fullmatch(pattern.replace(PAGE_PORT, self.port), printed):
                raise Mismatch(f"`{command}` printed:\n{printed}")

    def run(self, command: str) -> str:
        done = subprocess.run(command.replace(PAGE_PORT, self.port), shell=True, cwd=self.folder,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=SECONDS, check=False)
        if done.returncode != 0:
            raise Mismatch(f"`{command}` exited with {done.returncode}:\n{done.stdout}")
        return done.stdout

    def start_server(self, command: str) -> str:
        self.server = subprocess.Popen(command.replace(PAGE_PORT, "0").split(), cwd=self.folder,
                                       stdout=subprocess.PIPE, text=True)
        assert self.server.stdout
        line: str = self.server.stdout.readline()
        self.port = line.rpartition(":")[2].strip()
        return line

    def interrupt_server(self) -> str:
        if not self.server:
            raise Mismatch("no server is running")
        self.server.send_signal(signal.SIGINT)
        printed, _ = self.server.communicate(timeout=SECONDS)
        if self.server.returncode != 0:
            raise Mismatch(f"the server exited with {self.server.returncode}")
        self.server = None
        return printed

    def kill_server(self) -> None:
        if self.server:
            self.server.kill()
            self.server.communicate()
            self.server = None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build of Seine, to install")
    parser.add_argument("work", type=Path, help="a folder to make, or to empty")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    shutil.rmtree(work, ignore_errors=True)
    (work / "tally").mkdir(parents=True)
    subprocess.run(["cmake", "--install", arguments.build, "--prefix", work / "prefix"],
                   stdout=subprocess.DEVNULL, check=True)
    os.environ["CMAKE_PREFIX_PATH"] = str(work / "prefix")
    os.environ["CXXFLAGS"] = "-Wall -Wextra -Wpedantic -Werror"

    reader = Reader(work / "tally")
    try:
        for block in read_page(TUTORIAL).blocks:
            try:
                reader.follow(block)
            except Mismatch as mismatch:
                print(f"{TUTORIAL}:{block.first_line}: error: {mismatch}", file=sys.stderr)
                return 1
    finally:
        reader.kill_server()
    return 0


if __name__ == "__main__":
    sys.exit(main())
