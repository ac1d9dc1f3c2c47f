"""Durations and instants, to and from the API's text."""

import re
from datetime import UTC, datetime, timedelta

from ._errors import InvalidRequestError

Duration = timedelta | str
"""A `timedelta`, or text such as `"1h30m"`, `"2 days"`, `"PT10M"` or `"00:10:00"`. A bare number is refused."""

_UNITS = {
    spelling: timedelta(**{unit: 1})
    for unit, short in {
        "weeks": "w",
        "days": "d",
        "hours": "h",
        "minutes": "m min",
        "seconds": "s",
        "milliseconds": "ms",
        "microseconds": "us µs",
    }.items()
    for spelling in (unit, unit.removesuffix("s"), *short.split())
}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?([a-zµ]+) ?")
_WHOLE = re.compile(f"(?:{_PART.pattern})+")
# An M before the T would count months.
_ISO = re.compile(r"P(?!$)((?:\d+[WD])*)(?:T((?:[\d.]+[HMS])+))?", re.IGNORECASE)
_CLOCK = re.compile(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)")


def _with_units(text: str) -> str:
    if iso := _ISO.fullmatch(text):
        return "".join(iso.groups("")).lower()
    return clock.expand(r"\1h\2m\3s") if (clock := _CLOCK.fullmatch(text)) else text


def to_timedelta(name: str, value: object) -> timedelta:
    try:
        if isinstance(value, str) and _WHOLE.fullmatch(text := _with_units(value)):
            value = sum((float(amount) * _UNITS[unit] for amount, unit in _PART.findall(text)), timedelta())
    except (KeyError, OverflowError):
        pass
    if not isinstance(value, timedelta):
        raise InvalidRequestError(f'{name}: {value!r} is not a duration; give a timedelta, or text such as "1h30m"')
    if value < timedelta():
        raise InvalidRequestError(f"{name}: the duration is negative; give zero or more")
    return value


def duration_text(name: str, value: object) -> str:
    length = to_timedelta(name, value)
    return f"{length // timedelta(seconds=1)}.{length.microseconds:06}s"


def instant_text(name: str, value: object) -> str:
    if not isinstance(value, datetime):
        raise InvalidRequestError(f"{name}: {value!r} is not an instant; give a datetime with a time zone")
    if value.utcoffset() is None:
        raise InvalidRequestError(f"{name}: {value} has no time zone; give it one, as datetime.now(UTC) does")
    try:
        return value.astimezone(UTC).isoformat()
    except OverflowError:
        raise InvalidRequestError(f"{name}: {value} is out of range; give a year from 1 to 9998") from None
