import os
import ssl
import subprocess
import sys

import pytest

import erelong
from erelong.testing import Server
from support import PATIENCE, Proxy


@pytest.fixture(autouse=True)
def nothing_is_set(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for variable in ("URL", "KEY", "KEY_FILE", "CA_FILE"):
        monkeypatch.delenv(f"ERELONG_{variable}", raising=False)


def test_the_default_key_file_is_used_for_this_machine_alone(server, client, tmp_path):
    with pytest.raises(erelong.InvalidRequestError, match="set ERELONG_KEY"):
        erelong.Client(server.url)

    (tmp_path / "erelong-data").mkdir()
    (tmp_path / "erelong-data/admin.key").write_text(f"{server.key}\n")
    assert erelong.Client(server.url).now() == client.now()
    with pytest.raises(erelong.InvalidRequestError, match="only sent to this machine"):
        erelong.Client([server.url, "https://queue.invalid"])


@pytest.mark.parametrize("url", ["", "s3cret", "ftp://s3cret", "http://me:s3cret@localhost", "http://localhost?s3cret"])
def test_a_bad_url_is_refused_and_not_quoted(url):
    with pytest.raises(erelong.InvalidRequestError, match="url: write it as") as error:
        erelong.Client(url, "key")
    assert "s3cret" not in str(error.value)


def test_https_needs_a_trusted_certificate(server, client):
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca"
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca", "key")
    proxy = Proxy(server.url)
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    url = proxy.url.replace("http", "https")

    with proxy:
        assert erelong.Client(url, server.key, ca_file="ca").now() == client.now()
        with pytest.raises(erelong.InvalidRequestError, match="its CA is trusted"):
            erelong.Client(url, server.key).now()


def test_a_closed_client_refuses_calls(client, queue):
    client.close()
    with pytest.raises(erelong.InvalidRequestError, match="closed"):
        queue.send(1)


def test_a_forked_child_and_its_parent_both_go_on_and_exit_quietly(server, queue):
    program = f"""
import os, sys, warnings, erelong
warnings.filterwarnings("ignore", ".*fork")
queue = erelong.Client().queue("{queue.name}")
queue.send("before")
if os.fork() == 0:
    queue.send("child")
    sys.exit()
os.wait()
queue.send("after")
"""
    environment = os.environ | {"ERELONG_URL": server.url, "ERELONG_KEY": server.key}
    ran = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, timeout=PATIENCE)
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert [message.payload for message in queue.messages()] == ["before", "child", "after"]


def test_a_test_server_says_why_it_cannot_start(monkeypatch):
    with pytest.raises(RuntimeError, match="sundial"):
        Server(clock="sundial")
    monkeypatch.setenv("ERELONG_BIN", "no/such/program")
    with pytest.raises(FileNotFoundError, match="ERELONG_BIN"):
        Server()
