"""Python values as the API writes them."""

import json
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Raw

from ._errors import InvalidRequestError
from ._time import duration_text, instant_text

BATCH_MAX = 1000
REQUEST_BYTES_MAX = 16 << 20

Fields = dict[str, Any]

# msgspec would write NaN as null.
_strict_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=msgspec.to_builtins
).encode


def json_value(name: str, value: object) -> Raw:
    try:
        return Raw(_strict_json(value).encode())
    except (TypeError, ValueError, RecursionError) as cause:
        raise InvalidRequestError(f"{name}: it cannot be written as JSON: {cause}") from cause


def _nested(name: str, value: Any) -> Fields:
    if not isinstance(value, Mapping):
        raise InvalidRequestError(f"{name}: {value!r} is not a dict; give its parts by name")
    return fields(value)


_WRITERS: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(
        ("after", "lease", "wait", "spread", "keep_finished", "initial", "max", "per", "every", "advance"),
        duration_text,
    ),
    **dict.fromkeys(
        ("at", "expires_at", "start", "set", "due_from", "due_before", "finished_from", "finished_before"),
        instant_text,
    ),
    **dict.fromkeys(("state", "factor", "jitter"), json_value),
    **dict.fromkeys(("backoff", "rate"), _nested),
    "timeout": lambda _, timeout: timeout.fields,
    "time_zone": lambda _, zone: str(zone),
}


def fields(options: Mapping[str, object]) -> Fields:
    """Unknown names and `None` are passed on, so that the server refuses a misspelt or miscomputed delay."""
    return {
        name: value if value is None or name not in _WRITERS else _WRITERS[name](name, value)
        for name, value in options.items()
    }


def message_fields(payload: object, options: Mapping[str, object]) -> Fields:
    if isinstance(payload, bytes | bytearray | memoryview):
        return {"payload_base64": bytes(payload), **fields(options)}
    return {"payload": json_value("payload", payload), **fields(options)}


def encode(body: object) -> bytes:
    try:
        return msgspec.json.encode(body)
    except (TypeError, ValueError) as cause:
        raise InvalidRequestError(f"the request cannot be written as JSON: {cause}") from cause


def segment(name: str, text: object) -> str:
    """One step of a path, which cannot name another route."""
    if not isinstance(text, str) or text in ("", ".", ".."):
        raise InvalidRequestError(f'{name}: {text!r} is not allowed; give text other than "", "." and ".."')
    return quote(text, safe="", errors="surrogatepass")


def query(parameters: Mapping[str, object]) -> str:
    def text(name: str, value: object) -> str:
        match value:
            case None:
                raise InvalidRequestError(f"{name}: it is None; give a value, or leave it out")
            case bool():
                return str(value).lower()
            case list() | tuple() | set() | frozenset():
                return ",".join(value)
        return str(value)

    pairs = {name: text(name, value) for name, value in fields(parameters).items()}
    return f"?{urlencode(pairs, errors='surrogatepass')}" if pairs else ""


def target(id: str | None, key: str | None) -> tuple[str, str]:
    """How a call names its message."""
    if key is None and id is not None:
        return "id", id
    if id is None and key is not None:
        return "key", key
    raise InvalidRequestError("give a message's id or its key, and not both")
