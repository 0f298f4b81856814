"""Dates as people write them, with or without a time and a zone."""

from itertools import product

import polars as pl

DATE_ORDERS = ("day first", "month first")
_LOOKS_LIKE = (
    r"^(\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}[-/]\d{1,2}[-/]\d\d"
    r"|\d\d\.\d\d\.\d\d|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})([ T].*)?$"
)
_WEEKDAY = r"^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? "
# A zone's name is left out, and its offset is kept. Names such as CST stand for several zones,
# and the hours between them do not matter to an input that is counted in days.
_ZONE_NAME = r"(\d|[AP]M) ?(UTC|GMT|[A-Z]{2,4}T|\[?[A-Za-z]+/[A-Za-z_/]+\]?)([-+][\d:]+)?$"
_DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%b-%Y", "%B %d, %Y"]
_DAYS_BY_ORDER = {"day first": ["%d/%m/%Y", "%d-%m-%Y"], "month first": ["%m/%d/%Y", "%m-%d-%Y"]}
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
_TIMES = ["", *(a + b + c for c, b, a in product(["", "%#z", " %#z"], _CLOCKS, " T"))]
_ISO = ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"]
_PROBE = 20  # cells on which a format is tried before the whole column


def are_dates(text: pl.Series) -> bool:
    """Whether most of a column's cells are written like dates."""
    return text.str.replace(_WEEKDAY, "").str.contains(_LOOKS_LIKE).sum() > text.count() / 2


def plain_dates(cells: pl.Series) -> pl.Series | None:
    """The common case, in one pass: times from text that is all in one ISO form without a zone."""
    for form in _ISO if cells.dtype == pl.String else ():
        if _read(cells.head(_PROBE), form).count():
            times = _read(cells, form)
            return times if times.count() == cells.count() else None
    return None


def read_dates(text: pl.Series, order: str) -> pl.Series:
    """Times from text in which `03/04/2024` has this `order`, and null where a cell is no date."""
    text = text.str.replace(_WEEKDAY, "").str.replace(_ZONE_NAME, "$1$3")
    found = pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True).alias(text.name)
    unread = text.drop_nulls().head(_PROBE)
    for time, day in product(_TIMES, _DAYS + _DAYS_BY_ORDER[order]):
        if unread.is_empty():
            break
        if _read(unread, day + time).count():
            found = found.fill_null(_read(text, day + time))
            unread = text.filter(found.is_null()).drop_nulls().head(_PROBE)
    return found


def _read(text: pl.Series, form: str) -> pl.Series:
    times = text.str.to_datetime(form, strict=False, time_unit="us").dt.replace_time_zone(None)
    return times.set(times.dt.year() < 1000, None)  # two digits name no year
