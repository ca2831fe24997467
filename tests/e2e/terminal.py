"""A program on a pseudo-terminal, and what a person would see of it."""

import os
import pty
import re
import select
import subprocess
import termios
import time

from programs import TIMEOUT

CONTROL = re.compile(r"\x1b\[(\d*)([A-Za-z])|(.)", re.DOTALL)


class Terminal:
    """It understands what moves the cursor up or along a line, and what erases. Nothing scrolls away.

    With `wraps`, a character that does not fit in its row begins the next.
    """

    def __init__(self, *command, size=(24, 80), env=None, wraps=False, **options):
        self.width = size[1] if wraps else None
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, size)
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = subprocess.Popen(
            command,
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8"} | (env or {}),
            start_new_session=True,
            preexec_fn=lambda: os.close(os.open(os.ttyname(slave), os.O_RDWR)),
            **streams | options,
        )
        os.close(slave)
        self.received = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, text):
        os.write(self.master, text.encode())

    def lines(self):
        lines, row, column = [""], 0, 0
        for count, code, character in CONTROL.findall(self.received.decode(errors="replace")):
            if code == "A":
                row -= int(count or 1)
            elif code in ("J", "K"):
                lines[row:] = [lines[row][:column], *(lines[row + 1 :] if code == "K" else [])]
            elif character in ("\r", "\b"):
                column = 0 if character == "\r" else column - 1
            elif character == "\n":
                row += 1
                lines += [""] * (row + 1 - len(lines))
            elif character:
                if column == self.width:
                    row, column = row + 1, 0
                    lines += [""] * (row + 1 - len(lines))
                lines[row] = lines[row][:column].ljust(column) + character + lines[row][column + 1 :]
                column += 1
        return [line.rstrip() for line in "\n".join(lines).rstrip().splitlines()]

    def _receive(self, deadline):
        """False once the program has closed the terminal."""
        assert select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0], self.lines()
        try:
            self.received += os.read(self.master, 1 << 16)
        except OSError:
            return False
        return True

    def wait_for(self, condition):
        """Until the condition holds for the lines."""
        deadline = time.monotonic() + TIMEOUT
        while not condition(self.lines()):
            assert self._receive(deadline), self.lines()

    def finish(self):
        """The exit code."""
        deadline = time.monotonic() + TIMEOUT
        while self._receive(deadline):
            pass
        return self.process.wait(TIMEOUT)
