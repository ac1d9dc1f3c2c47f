import re
import subprocess
import sys
from pathlib import Path

import pytest

from erelong.testing import Server
from support import PATIENCE

ROOT = Path(__file__).parents[3]
EXAMPLES = {
    f"{page}#{number}": code
    for page in ("README.md", "docs/python.md", "sdk/python/README.md")
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL), 1)
}


@pytest.fixture(scope="module")
def server():
    with Server(clock="system") as server:
        yield server


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_runs_without_complaint(example, server, tmp_path, monkeypatch):
    monkeypatch.setenv("ERELONG_URL", server.url)
    monkeypatch.setenv("ERELONG_KEY", server.key)
    (tmp_path / "example.py").write_text(EXAMPLES[example])
    runner = ["-m", "pytest"] if "def test_" in EXAMPLES[example] else []

    command = [sys.executable, *runner, "example.py"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert (ran.returncode, ran.stderr) == (0, ""), ran.stdout
