"""When a recording began, from its name or its own metadata. A date that could be misread is unknown."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import PurePath

_YEAR_FIRST = r"(?<!\d)(?P<year>(19|20)\d\d)[-_.:/ ]?(?P<month>\d\d)[-_.:/ ]?(?P<day>\d\d)"
_SHORT_DATE = r"(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_CLOCK = r"(?P<hour>\d\d)[-_.:h ]?(?P<minute>\d\d)[-_.:m ]?(?P<second>\d\d)s?"
_FRACTION = r"(([.,]|_?(?=\d{3}(?!\d)))(?P<fraction>\d+))?(?!\d)"
_OFFSET = r"(?P<sign>[-+])(?P<hours>0\d|1[0-4])(:?(?P<minutes>00|30|45)|(?<=:\d\d...))(?!\d)"
_HALF_DAY = r"([-_ \u202f]?(?P<half>[AP]M|[ap]m)(?![A-Za-z\d]))?"
_ZONE = rf"{_HALF_DAY}([ _]?\(?(UTC|GMT)?{_OFFSET}|(?P<utc>Z|[-_ ]?\(?(UTC|GMT))(?![A-Za-z]|[-+]\d\b))?"
# A year of two digits could be a day, so it counts only in the names of recorders that put it first.
_STAMPS = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR_FIRST}([-_.Tt$ ]{{0,3}}| at ){_CLOCK}{_FRACTION}{_ZONE}",
        rf"{_YEAR_FIRST}(T|[-_ ](?=\d\d[:h]))(?P<hour>\d\d)[-:h]?(?P<minute>\d\d)(?!\d){_ZONE}",
        rf"(?<![^\W_])\d{{3,}}\.{_SHORT_DATE}{_CLOCK}(?!\d)",  # SoundTrap
        rf"_{_SHORT_DATE}[-_]{_CLOCK}(?i:([._]\w+)?\.x\.(wav|flac))",  # HARP
        rf"\.ch\d+\.{_SHORT_DATE}\.{_CLOCK}{_FRACTION}",  # a selection that Raven saved
        r"Recorded at (?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(\.(?P<fraction>\d+))? "  # AudioMoth
        r"(?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4}) "
        r"\((?P<utc>UTC)((?P<sign>[-+])(?P<hours>\d+)(: ?(?P<minutes>\d+))?)?\)",
    )
]
_UNSET_YEARS = (1904, 1970)  # where clocks start that were never set


def _moment(parts: dict[str, str | None]) -> datetime:
    def number(name: str) -> int:
        return int(parts.get(name) or 0)

    offset = timedelta(hours=number("hours"), minutes=number("minutes"))
    hour, half = number("hour"), (parts.get("half") or "").upper()
    hour = hour % 12 + 12 * (half == "PM") if half and hour <= 12 else hour
    stated = parts.get("sign") or parts.get("utc")
    return datetime(
        number("year") + (2000 if number("year") < 100 else 0),
        *(number("month"), number("day"), hour, number("minute"), number("second")),
        microsecond=int((parts.get("fraction") or "").ljust(6, "0")[:6]),
        tzinfo=timezone(-offset if parts.get("sign") == "-" else offset) if stated else None,
    )


def time_in(text: str) -> str:
    """The first date and time in a name or a header's text, in ISO 8601, or else ""."""
    for match in (match for stamp in _STAMPS for match in stamp.finditer(text)):
        with suppress(ValueError):  # digits that are no date
            if (moment := _moment(match.groupdict())).year not in _UNSET_YEARS:
                return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
    return ""


def start_time(name: str, by_recorder: str = "", by_anyone: str = "") -> str:
    """The recorder's own word wins, then the name, then a date that an editor may have written anew."""
    return time_in(by_recorder) or time_in(PurePath(name).name) or time_in(by_anyone)
