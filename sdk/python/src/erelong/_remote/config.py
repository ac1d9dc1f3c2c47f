"""Finding the server and the key, as the command line does."""

import os
import re
import ssl
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import TypedDict, Unpack

from yarl import URL

from .._errors import InvalidRequestError
from .._time import Duration, to_timedelta

DEFAULT_URL = "http://127.0.0.1:7420"
DEFAULT_KEY_FILE = "erelong-data/admin.key"
PATIENCE_MAX = 600.0


class ClientOptions(TypedDict, total=False):
    ca_file: str | os.PathLike[str]
    """A PEM file of the certificates to trust for `https`. By default `ERELONG_CA_FILE`, or the system's."""
    retry_deadline: Duration
    """How long to retry after a call's first passing failure: 30 s by default, and 10 min at most."""
    connect_timeout: Duration
    """For making one connection: 5 s by default."""
    request_timeout: Duration
    """For one request: 30 s by default. A lease gets its `wait` on top."""
    hang_check: Duration
    """With several URLs, how long a call waits before it checks on its node: 1 s by default."""


class Config:
    def __init__(self, url: str | Iterable[str] | None, key: str | None, **options: Unpack[ClientOptions]) -> None:
        if unknown := options.keys() - ClientOptions.__optional_keys__:
            raise TypeError(f"unknown option {min(unknown)!r}")
        if url is None:
            url = os.environ.get("ERELONG_URL") or DEFAULT_URL
        urls = [_parse_url(text) for text in (url.split(",") if isinstance(url, str) else url)]
        if not urls:
            raise InvalidRequestError("url: the list is empty; give at least one")
        self.urls = [str(url).rstrip("/") for url in urls]
        self.key = (_find_key(urls) if key is None else key).strip()
        if not re.fullmatch(r"[!-~]+", self.key):
            raise InvalidRequestError("key: it is empty or is not visible ASCII; give the key as it was issued")
        self.tls = _trust(options.get("ca_file") or os.environ.get("ERELONG_CA_FILE"))

        def seconds(name: str, default: str) -> float:
            length = to_timedelta(name, options.get(name, default)).total_seconds()
            if length > PATIENCE_MAX or (length == 0 and name != "retry_deadline"):
                raise InvalidRequestError(f"{name}: it is out of range; give more than zero, and at most 10 minutes")
            return length

        self.retry_deadline = seconds("retry_deadline", "30s")
        self.connect_timeout = seconds("connect_timeout", "5s")
        self.request_timeout = seconds("request_timeout", "30s")
        self.hang_check = seconds("hang_check", "1s")


def _parse_url(text: str) -> URL:
    with suppress(ValueError):
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host and not re.search("[@?#]", text):
            return url
    # The URL is not quoted: it may hold a password, or be the key given in the wrong place.
    raise InvalidRequestError("url: write it as http://HOST:PORT or https://HOST:PORT, with no user or query")


def _find_key(urls: list[URL]) -> str:
    if key := os.environ.get("ERELONG_KEY"):
        return key
    advice = "pass `key`, or set ERELONG_KEY"
    file = os.environ.get("ERELONG_KEY_FILE")
    if not file and not all(map(_is_loopback, urls)):
        raise InvalidRequestError(f"key: {DEFAULT_KEY_FILE} is only sent to this machine; {advice}")
    try:
        return Path(file or DEFAULT_KEY_FILE).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as cause:
        raise InvalidRequestError(f"key: cannot read {file or DEFAULT_KEY_FILE} ({cause}); {advice}") from None


def _is_loopback(url: URL) -> bool:
    try:
        return url.host == "localhost" or ip_address(url.host or "").is_loopback
    except ValueError:
        return False


def _trust(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else True
    except OSError as cause:
        raise InvalidRequestError(f"ca_file: cannot use {ca_file} ({cause}); give a PEM file of the CA") from None
