"""Reading replies, so that no one payload can spoil the rest."""

import re
from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Generic, TypeVar

from msgspec import DecodeError, Raw, Struct, ValidationError
from msgspec.json import Decoder

from ._time import to_timedelta

T = TypeVar("T")


class Messages(Struct, Generic[T]):
    messages: list[T]


class Page(Struct, Generic[T]):
    """A reply has one of the lists."""

    messages: list[T] = []
    queues: list[T] = []
    sagas: list[T] = []
    schedules: list[T] = []
    principals: list[T] = []
    next: str | None = None

    def items(self) -> list[T]:
        return self.messages or self.queues or self.sagas or self.schedules or self.principals


class Settled(Struct):
    stale: set[str]


class Count(Struct):
    count: int


class Clock(Struct):
    now: datetime


class Results(Struct):
    results: list[Raw]


class Problem(Struct):
    code: str
    detail: str


def _read_length(kind: type[timedelta], text: object) -> timedelta:
    length = to_timedelta("a duration", text)
    return kind(length.days, length.seconds, length.microseconds)


@cache
def _decoder(kind: Any) -> Decoder[Any]:
    return Decoder(kind, dec_hook=_read_length)


def read(reply: bytes, kind: type[T]) -> T:
    decoder: Decoder[T] = _decoder(kind)  # type: ignore[arg-type]
    try:
        return decoder.decode(reply)
    except ValidationError:
        raise
    except (DecodeError, RecursionError):
        # The server keeps any JSON, but msgspec cannot even pass over a lone surrogate or very deep nesting.
        return decoder.decode(_set_aside(reply))


_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+":?|[\[\]{}]')


def _set_aside(reply: bytes) -> bytes:
    """Moves each payload and state that could be the cause into a field of its own, in base64."""
    pieces, copied = [], 0
    tokens = _TOKEN.finditer(reply)
    for token in tokens:
        start = token.end()
        if token[0] == b'"headers":':
            _end_of_value(tokens)
        elif token[0] in (b'"payload":', b'"state":') and reply[start : start + 1] in (b'"', b"[", b"{"):
            end = _end_of_value(tokens)
            pieces += [reply[copied : start - 2], b'_set_aside":"', b64encode(reply[start:end]), b'"']
            copied = end
    return b"".join([*pieces, reply[copied:]])


def _end_of_value(tokens: Iterator[re.Match[bytes]]) -> int:
    depth = 0
    for token in tokens:
        depth += (token[0] in b"[{") - (token[0] in b"]}")
        if depth == 0:
            return token.end()
    raise DecodeError("the reply is cut short")
