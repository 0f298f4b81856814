"""SNAP's raw Pokec files as the task of Deep Fair GNN: marital status, fair by gender."""

from pathlib import Path

import polars as pl

from ..graph.graph import Graph
from ..reading.read_graph import read_graph
from ..reading.tables import explained

#: The places of the fields that are read, among a profile's 59.
_FIELDS = {
    0: "user_id",
    1: "public",
    2: "completion_percentage",
    3: "gender",
    4: "region",
    5: "last_login",
    6: "registration",
    7: "age",
    8: "body",
    19: "education",
    21: "smoking",
    22: "alcohol",
    24: "looking_for",
    28: "marital_status",
}
#: Married, taken, engaged, in a relationship, or with a boyfriend or girlfriend.
_PARTNERED = (
    "zenat|vydat|zadan|zasnuben|mam vazny|vazny vztah|vo vztahu|mam (?:priatel|frajer)(?:a|ku)"
)
#: Single, divorced or widowed, or one of the above negated by its prefix.
_ALONE = "slobodn|single|rozveden|vdov|ne(?:zenat|vydat|zadan)"
#: The rest of a clause that denies a status, or speaks of a past or wanted one.
_NOT_SO = r"\b(?:nie|niesom|nemam|nikdy|bola?|budem|(?:ne)?chce[ml]a?|hladam|skoro)\b[a-z ]*"


def read_pokec(profiles: Path, relationships: Path) -> Graph:
    """Users with a gender, an age and a marital status, and the undirected links among them.

    The label is `is_partnered`.
    """
    with explained(str(profiles)):
        people = _people(profiles)
    with explained(str(relationships)):
        ends = {"source": pl.Int64, "target": pl.Int64}
        links = pl.scan_csv(
            relationships, separator="\t", has_header=False, schema=ends, glob=False
        )
        kept = links.filter(
            pl.all_horizontal(pl.all().is_in(people["user_id"].implode()))
        ).collect()
    text = ["region", "education", "smoking", "alcohol", "looking_for"]
    return read_graph(
        people, kept, id="user_id", label="partnered", sensitive="gender", categorical=text
    )


def is_partnered(status: pl.Expr) -> pl.Expr:
    """1 or 0 by the first status that the free text states, wherever it stands, or else null."""
    unaccented = status.str.to_lowercase().str.normalize("NFD").str.replace_all(r"\p{Mn}", "")
    stated = unaccented.str.replace_all(r"[\s\d_]+", " ").str.replace_all(_NOT_SO, "")
    first = stated.str.extract(rf"\b({_PARTNERED}|{_ALONE})")
    return first.str.contains(f"^(?:{_PARTNERED})").cast(pl.Int32)


def _people(path: Path) -> pl.DataFrame:
    schema = {_FIELDS.get(place, f"field {place}"): pl.String for place in range(60)}
    profiles = pl.scan_csv(
        path,
        separator="\t",
        has_header=False,
        schema=schema,
        quote_char=None,
        null_values="null",
        encoding="utf8-lossy",
        truncate_ragged_lines=True,
        glob=False,
    )
    people = profiles.select(
        pl.col("user_id", "public", "completion_percentage", "age").cast(pl.Int64, strict=False),
        pl.col("last_login", "registration").str.head(10).str.to_date("%Y-%m-%d", strict=False),
        pl.col("region", "education", "smoking", "alcohol", "looking_for").str.extract(r"^([^,]+)"),
        height=pl.col("body").str.extract(r"\b([12]\d\d) ?cm").cast(pl.Int64),
        weight=pl.col("body").str.extract(r"\b(\d{2,3}) ?kg").cast(pl.Int64),
        gender=pl.col("gender").replace_strict({"0": "woman", "1": "man"}, default=None),
        partnered=is_partnered(pl.col("marital_status")),
    )
    return (
        people.drop_nulls(["gender", "partnered"])
        .filter(pl.col("age") > 0)
        .sort("user_id")
        .collect()
    )
