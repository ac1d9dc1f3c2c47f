"""Installed outside the checkout, from each package and from git, Erelong runs the README's examples.

These build the server several times, so they run before a release: `scripts/test-python tests/packages`.
They test the last commit.
"""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from erelong.testing import Server

ROOT = Path(__file__).parents[2]
DIST = ROOT / "dist"
GIT = ROOT.as_uri()
README = (ROOT / "README.md").read_text()


def example(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module", autouse=True)
def packages():
    with pytest.MonkeyPatch.context() as patch:
        for name in ["PYTHONPATH", "PYTEST_PLUGINS"]:
            patch.delenv(name, raising=False)
        # Every build shares its dependencies with the others, and none is optimized.
        patch.setenv("CARGO_TARGET_DIR", str(ROOT / "target"))
        # A packaged crate has lost the workspace's profile.
        patch.setenv("CARGO_PROFILE_DEV_DEBUG", "false")
        patch.setenv("MATURIN_PEP517_ARGS", "--profile dev")
        patch.setenv("PROFILE", "dev")
        run(ROOT / "scripts/package")
        yield


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve(monkeypatch, request):
    def start(binary):
        monkeypatch.setenv("ERELONG_BIN", str(binary))
        monkeypatch.setenv("PATH", str(Path(binary).parent), prepend=os.pathsep)
        server = Server(clock="system")
        request.addfinalizer(server.close)
        monkeypatch.setenv("ERELONG_URL", server.url)
        monkeypatch.setenv("ERELONG_KEY", server.key)

    return start


@pytest.fixture
def crates(tmp_path):
    """The unpacked crates by name, which stand in for the registry's."""
    found = {}
    for crate in DIST.glob("*.crate"):
        with tarfile.open(crate) as archive:
            archive.extractall("crates", filter="data")
        found[crate.stem.rpartition("-")[0]] = tmp_path / "crates" / crate.stem
    return found


def patches(crates, *names):
    return [f"--config=patch.crates-io.{name}.path='{crates[name]}'" for name in names]


def run_the_console_example():
    commands = re.findall(r"^\$ (.*)", example("console"), re.MULTILINE)
    assert 'got {"to": "a@example.org"}' in run("sh", "-ec", "\n".join(commands))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_the_server_and_the_sdk(source, serve, tmp_path):
    run(sys.executable, "-m", "venv", "venv")
    run(
        "venv/bin/pip",
        "install",
        next(DIST.glob("*.whl")) if source == "wheel" else f"git+{GIT}#subdirectory=sdk/python",
    )
    serve(tmp_path / "venv/bin/erelong")
    run_the_console_example()
    assert run("venv/bin/python", "-c", example("python")) == "writing to a@example.org\n"


@pytest.mark.parametrize("source", ["tarball", "git"])
def test_npm_installs_the_sdk(source, serve):
    Path("package.json").write_text('{"type": "module"}')
    run("npm", "install", "--no-audit", next(DIST.glob("*.tgz")) if source == "tarball" else f"git+{GIT}")
    Path("example.ts").write_text(example("ts"))
    serve(os.environ["ERELONG_BIN"])
    assert run("node", "example.ts") == "writing to a@example.org\n"


@pytest.mark.parametrize("source", ["crate", "git"])
def test_cargo_installs_the_server(source, crates, serve, tmp_path):
    origin = ["--locked", "--git", GIT, "erelong-server"]
    if source == "crate":
        origin = ["--path", crates["erelong-server"], *patches(crates, "erelong", "erelong-core", "erelong-store")]
    run("cargo", "install", "--debug", "--root", ".", *origin)
    serve(tmp_path / "bin/erelong")
    run_the_console_example()


@pytest.mark.parametrize("source", ["crate", "git"])
def test_a_rust_program_embeds_the_library(source, crates):
    run("cargo", "new", "--vcs", "none", "program")
    origin = ["--path", crates["erelong"]] if source == "crate" else ["--git", GIT, "erelong"]
    flags = patches(crates, "erelong-core", "erelong-store") if source == "crate" else []
    run("cargo", "add", *flags, *origin, cwd="program")
    run(
        "cargo",
        "add",
        *flags,
        "anyhow",
        "tempfile",
        "tokio",
        "--features",
        "tokio/macros,tokio/rt-multi-thread",
        cwd="program",
    )
    Path("program/src/main.rs").write_text(example("rust"))
    assert run("cargo", "run", *flags, cwd="program") == "writing to a@example.org\n"


def test_systemd_accepts_the_unit():
    unit = (DIST / "erelong.service").read_text().replace("/usr/local/bin/erelong", os.environ["ERELONG_BIN"])
    Path("erelong.service").write_text(unit)
    verified = subprocess.run(["systemd-analyze", "verify", "erelong.service"], capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")
