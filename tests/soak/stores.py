"""Each kind of store behind real servers, and what it takes of memory and disk."""

import os
import re
import subprocess
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from erelong.testing import find_binary

KEY = "the-admin-key-of-the-soak"


@dataclass
class Store:
    urls: str
    pids: list[int]
    disk_bytes: Callable[[], int]

    def memory_bytes(self):
        """The servers' own memory. The kernel drops pages of the program and of files whenever it likes."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return sum(1024 * int(re.search(r"RssAnon:\s+(\d+)", status)[1]) for status in statuses)


def size_of(folder):
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += 512 * path.stat().st_blocks
    return total


@contextmanager
def running(folder, *arguments):
    command, environment = [find_binary(), *arguments], {**os.environ, "ERELONG_ADMIN_KEY": KEY}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def one_server(folder, disk_bytes, *flags):
    with running(folder, "serve", "--listen", "127.0.0.1:0", *flags) as server:
        yield Store(server.stdout.readline().split()[-1], [server.pid], disk_bytes)


def embedded(folder):
    return one_server(folder, lambda: size_of(folder))


@contextmanager
def cluster(folder):
    (folder / "admin.key").write_text(KEY)
    with running(folder, "cluster", "trial", "--port", "0", "--data", ".") as trial:
        nodes = [re.search(r"on (\S+), as process (\d+)", trial.stdout.readline()) for _ in range(3)]
        yield Store(",".join(node[1] for node in nodes), [int(node[2]) for node in nodes], lambda: size_of(folder))


@contextmanager
def postgres(folder):
    # Debian's wrapper keeps a private server for as long as its command runs, which is until its input closes.
    script = 'echo "postgres://$PGUSER:$PGPASSWORD@127.0.0.1:$PGPORT/$PGDATABASE"; cat'
    command = ["pg_virtualenv", "-t", "-i", "--encoding=UTF8", "-o", "fsync=on", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as wrapper:
        url = next(line for line in wrapper.stdout if line.startswith("postgres://")).strip()

        def database_bytes():
            return int(subprocess.check_output(["psql", "-XAtc", "select pg_database_size(current_database())", url]))

        try:
            with one_server(folder, database_bytes, "--postgres", url) as store:
                yield store
        finally:
            wrapper.communicate()
