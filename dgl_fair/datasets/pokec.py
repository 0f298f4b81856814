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
_PARTNERED, _ALONE = "^(mam vazny|zenat|vydat)", "^(slobodn|rozveden|vdov)"


def read_pokec(profiles: Path, relationships: Path) -> Graph:
    """Users with a gender, an age and a marital status, and the undirected links among them.

    The label is 1 where the status begins with "married" or "in a relationship", and 0 for
    "single", "divorced" or "widowed". Any other text is no status.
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
    status = pl.col("marital_status").str.strip_chars().str.to_lowercase()
    people = profiles.select(
        pl.col("user_id", "public", "completion_percentage", "age").cast(pl.Int64, strict=False),
        pl.col("last_login", "registration").str.head(10).str.to_date("%Y-%m-%d", strict=False),
        pl.col("region", "education", "smoking", "alcohol", "looking_for").str.extract(r"^([^,]+)"),
        height=pl.col("body").str.extract(r"\b([12]\d\d) ?cm").cast(pl.Int64),
        weight=pl.col("body").str.extract(r"\b(\d{2,3}) ?kg").cast(pl.Int64),
        gender=pl.col("gender").replace_strict({"0": "woman", "1": "man"}, default=None),
        partnered=pl.when(status.str.contains(_PARTNERED))
        .then(1)
        .when(status.str.contains(_ALONE))
        .then(0),
    )
    return (
        people.drop_nulls(["gender", "partnered"])
        .filter(pl.col("age") > 0)
        .sort("user_id")
        .collect()
    )
