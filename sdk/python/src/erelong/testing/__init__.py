"""A real server for tests, on a clock that moves only when it is told to."""

import os
import secrets
import shutil
import subprocess
import sysconfig
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

__all__ = ["Server", "find_binary"]


def find_binary() -> str:
    """The `erelong` program: `ERELONG_BIN`, or else the one in this environment's scripts folder or on `PATH`."""
    name = os.environ.get("ERELONG_BIN") or "erelong"
    if found := shutil.which(name, path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])):
        return str(Path(found).absolute())
    raise FileNotFoundError(f"cannot find the program {name}; put erelong on PATH, or its path in ERELONG_BIN")


class Server:
    """Starts `erelong serve` on a free loopback port and an empty store. Closing it removes both."""

    url: str
    key: str
    """The admin key."""

    def __init__(self, *, clock: Literal["manual", "system"] = "manual") -> None:
        self.key = secrets.token_urlsafe()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ERELONG_")}
        with ExitStack() as stack:
            log = Path(stack.enter_context(TemporaryDirectory(prefix="erelong-")), "log")
            process = subprocess.Popen(
                [find_binary(), "serve", "--listen", "127.0.0.1:0", "--clock", clock],
                cwd=log.parent,
                env=environment | {"ERELONG_ADMIN_KEY": self.key},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(log.open("wb")),
                encoding="utf-8",
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdout is not None
            # The first line comes once the server is ready, and ends with its URL.
            if not (banner := process.stdout.readline().split()):
                raise RuntimeError(f"erelong did not start:\n{log.read_text(encoding='utf-8')}")
            self.url = banner[-1]
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
