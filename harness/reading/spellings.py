"""The ways in which numbers and dates are written. Each parser gives null where a value does not fit."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError

POINT = "."
COMMA = ","
TRUTH = "true/false"
NUMBER_SPELLINGS = (POINT, COMMA, TRUTH)
ISO = "ISO8601"
TIMESTAMP = pa.timestamp("us")

# These stand for "missing" among numbers and dates, and for themselves anywhere else.
MARKERS = ["na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n", "?", "-", "--", "."]

DAY_FORMATS = [
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y.%m.%d"),
    *("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    *("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%b %d %Y"),
]
CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p"]
TIME_FORMATS = [f" {clock}{zone}" for zone in ("", "%z", " %z") for clock in CLOCKS]
_FIELD_SHAPES = {"%d": r"\d\d?", "%m": r"\d\d?", "%Y": r"\d{4}", "%y": r"\d\d", "%b": "[A-Za-z]{3,9}"}
_FIELD_SHAPES |= dict.fromkeys(["%H", "%I", "%M", "%S"], r"\d\d?")
_FIELD_SHAPES |= {"%f": r"\d+", "%p": "[AaPp][Mm]", "%z": r"(Z|[-+][\d:]+)"}
_LONG_MONTHS = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|e|y|ust|t?ember|t|ober)\b"
_TIME_SHAPE = r"(,? \d\d?:\d\d.*|T\d\d.*)?$"


def _shape(day_format: str) -> str:
    # Without padding, 1.2.10 is a version and 1-2-10 a code.
    padded = "%y" in day_format and "%m" in day_format and "/" not in day_format
    escaped = day_format.replace(".", r"\.")
    return re.sub("%.", lambda field: r"\d\d" if padded else _FIELD_SHAPES[field[0]], escaped)


DATE_SHAPES = {ISO: _shape("%Y-%m-%d")} | {day_format: _shape(day_format) for day_format in DAY_FORMATS}
_ANY_DATE = f"^({'|'.join(dict.fromkeys(DATE_SHAPES.values()))}){_TIME_SHAPE}"


def parse(values: pa.Array, spelling: str) -> pa.Array:
    if spelling == TRUTH:
        return pc.index_in(pc.ascii_lower(values), pa.array(["false", "true"])).cast(pa.float64())
    return _numbers(values, spelling) if spelling in (POINT, COMMA) else _dates(values, spelling)


def is_marker(values: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(values), pa.array(MARKERS))


def plain_digits(values: pa.Array, mark: str) -> pa.Array:
    """Numbers written with the decimal `mark`, respelt as a program would: -1234.5."""
    group = "[" + (COMMA if mark == POINT else POINT) + "'\u2019\u00a0\u202f]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    size = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    # Accounts write a negative amount as (12.50) or 12.50-. Without decimals, 5- may be a grade.
    negative = rf"\({size}\)|{whole}[{mark}]\d+-"
    fits = pc.match_substring_regex(values, rf"(?i)^([-+\x{{2212}}]?({size}|inf|infinity)|{negative})$")
    values = pc.if_else(fits, values, None)
    if fits.true_count:
        values = pc.replace_substring_regex(values, rf"{group}|[)]|^\+", "")
        values = pc.replace_substring_regex(values, r"^[(\x{2212}](.*)|(.*)-$", r"-\1\2")
    return pc.replace_substring(values, COMMA, POINT)


def _numbers(values: pa.Array, mark: str) -> pa.Array:
    return plain_digits(values, mark).cast(pa.float64())


def date_formats_like(values: pa.Array) -> list[str]:
    """The formats whose shape some of the values have."""
    if not _any_match(values, r"^\w+[-/. ]\w+,?[-/. ]\d\d|^\d\d?[A-Za-z]{3}\d{4}"):
        return []
    dates = values.filter(pc.match_substring_regex(values, _ANY_DATE))
    if not len(dates):
        return []
    return [name for name, shape in DATE_SHAPES.items() if _any_match(dates, f"^{shape}{_TIME_SHAPE}")]


def _any_match(values: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(values, pattern).true_count)


def iso_dates(values: pa.Array) -> pa.Array | None:
    """The values as timestamps, if every one is strict ISO 8601. Far quicker than `parse`."""
    for kind in (TIMESTAMP, pa.timestamp("us", "UTC")):
        try:
            values[:16].cast(kind)  # a cast that fails is slow, so fail on a few
            return values.cast(kind).cast(TIMESTAMP)
        except pa.ArrowInvalid:
            continue
    return None


def _dates(values: pa.Array, day_format: str) -> pa.Array:
    """Dates in one format, each with or without a time of day. Those with an offset are moved to UTC."""
    if day_format in DATE_SHAPES:
        fits = pc.match_substring_regex(values, f"^{DATE_SHAPES[day_format]}{_TIME_SHAPE}")
        values = pc.if_else(fits, values, None)
        values = pc.replace_substring(pc.replace_substring(values, " UTC", "Z"), " GMT", "Z")
        if day_format != ISO and _any_match(values, r", \d\d?:"):
            values = pc.replace_substring_regex(values, r", (\d\d?:)", r" \1")
    if "%b" in day_format:
        values = pc.replace_substring_regex(values, f"(?i){_LONG_MONTHS}", r"\1")
    if re.search("%[HIMSXTRcz]", day_format):
        return _strptime(values, day_format)
    if day_format == ISO:
        dates = _strptime(values, ISO)
        day_format = "%Y-%m-%d"
    else:
        dates = _strptime(pc.if_else(pc.match_substring(values, ":"), None, values), day_format)
    # A parse that fails is slow, so each time format sees only the values of its shape.
    for time_format in TIME_FORMATS:
        left = pc.if_else(dates.is_null(), values, None)
        if left.null_count == len(left):
            break
        shaped = pc.match_substring_regex(left, _shape(time_format) + "$")
        if shaped.true_count:
            dates = pc.coalesce(dates, _strptime(pc.if_else(shaped, left, None), day_format + time_format))
    return dates


def _strptime(values: pa.Array, full_format: str) -> pa.Array:
    import pandas as pd

    try:
        parsed = pd.to_datetime(values.to_pandas(), format=full_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"[date_formats] has {full_format!r}, which is not a date format: {error}") from None
    return pa.array(parsed).cast(TIMESTAMP, safe=False)
