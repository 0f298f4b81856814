"""Numbers as people write them: a decimal point or comma, thousands marks, signs of money."""

import polars as pl

DECIMAL_MARKS = (".", ",")
#: A number whose point can only be a decimal point, unlike that of `86.792`.
CLEAR_POINT = r"(?-u)^[-+]?(\d*\.(\d{1,2}|\d{4,})|(0?|\d{4,})\.\d+)$|\.\d*[eE]"
LEADING_ZERO = r"^0[0-9]+$"


def read_numbers(text: pl.Series, mark: str) -> pl.Series:
    """Float64 from text whose decimal mark is `mark`, and null where a cell is no such number."""
    thousands = r"[,'’\s]" if mark == "." else r"[.'’\s]"
    bare = text.str.normalize("NFKC").str.replace_all(r"\s*[\p{Sc}%]\s*", "")
    bare = bare.str.replace(r"^\((.*)\)$", "-$1").str.replace("−", "-")
    # Indian lakhs and crores are grouped in twos.
    groups = rf"[1-9](\d{{0,2}}({thousands}\d{{3}})+|\d?(,\d\d)+,\d{{3}})"
    grouped = bare.str.contains(rf"^[-+]?{groups}([{mark}]\d*)?$")
    bare = bare.set(bare.str.contains(thousands) & ~grouped, None)
    plain = bare.str.replace_all(thousands, "").str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.zip_with(~text.str.ends_with("%").fill_null(False), numbers / 100)


def usual_mark(text: pl.Series) -> str | None:
    """The mark to assume where all of a table's numbers read either way, or `None` for neither.

    Money does not have three decimals. A lone point is a decimal point, as programs write it,
    unless `1.200` stands beside `950`, which no way of writing decimals gives.
    """
    has_point, has_comma = (text.str.contains(mark, literal=True) for mark in DECIMAL_MARKS)
    if has_point.any() and has_comma.any():
        return None
    if text.str.contains(r"\p{Sc}").any():
        return "." if has_comma.any() else ","
    padded = text.str.contains(r"\.\d\d0$").any()
    return None if has_comma.any() or (padded and not has_point.all()) else "."


def are_addresses(text: pl.Series) -> bool:
    """Whether these are IP addresses, of which some would pass for numbers with thousands marks."""
    octet = r"(25[0-5]|2[0-4]\d|1?[1-9]?\d|10\d)"
    return text.str.contains(rf"^({octet}\.){{3}}{octet}$").sum() > text.count() / 2


def are_codes(text: pl.Series) -> bool:
    """Whether digits are padded with zeros to one width, as postcodes are. One `05` is a slip."""
    if text.str.contains(LEADING_ZERO).sum() <= max(1, text.count() / 100):
        return False
    return text.filter(text.str.contains(r"^\d+$")).str.len_chars().n_unique() == 1
