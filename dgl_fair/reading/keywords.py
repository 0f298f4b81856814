"""The keywords of `read_graph`, checked against each other and against a model's schema."""

from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError
from ..graph.schema import Schema
from .values import spelled_as


@dataclass(frozen=True)
class Request:
    """How the tables are to be read."""

    schema: Schema
    saved: bool  #: whether the schema is a model's, which has settled the features and classes
    columns: list[str]  #: those that the node table must have, besides a model's features
    positive: Any
    split_column: str | None
    names_ends: bool  #: whether `source` and `target` were given now
    named: list[tuple[str, str]]  #: each flag and column of weights, things or times given now

    @property
    def roles(self) -> list[str]:
        """The id, label and sensitive columns."""
        return _roles(self.schema)


def listed(values: Any) -> list[Any]:
    """Several values, one or `None` as a list."""
    if isinstance(values, list | tuple | set):
        return list(values)
    return [] if values is None else [values]


def make_request(keywords: dict[str, Any], saved: Schema | None, *, has_edges: bool) -> Request:
    """The request that `read_graph`'s `keywords` make, on top of any `saved` schema."""
    given = Schema(
        id=_name(keywords["id"]),
        label=_name(keywords["label"]),
        sensitive=_names(keywords["sensitive"]),
        unlabeled=_names(keywords["unlabeled"]),
        categorical=_names(keywords["categorical"]),
        dropped=_names(keywords["drop"]),
        cuts={str(n): sorted({*map(float, at)}) for n, at in (keywords["cut"] or {}).items()},
        directed=bool(keywords["directed"]),
        similarity=keywords["similarity"],
        source=_names(keywords["source"]),
        target=_names(keywords["target"]),
        weight=_names(keywords["weight"]),
        via=_names(keywords["via"]),
        time=_names(keywords["time"]),
        sample_weight=_name(keywords["sample_weight"]),
        absent=keywords["absent"] or (saved or Schema()).absent,
    )
    schema = given if saved is None else _with_saved(given, saved, keywords, has_edges)
    _check(schema, given, has_edges)
    split_column = _name(keywords["split_column"])
    columns = [*listed(schema.id), *_roles(given), *given.categorical, *given.dropped]
    columns = list(dict.fromkeys(columns + listed(split_column) + listed(given.sample_weight)))
    positive, names_ends = keywords["positive"], bool(given.source and given.target)
    named = [(f"--{key}", name) for key in ("weight", "via", "time") for name in vars(given)[key]]
    return Request(schema, saved is not None, columns, positive, split_column, names_ends, named)


def _with_saved(given: Schema, saved: Schema, keywords: dict[str, Any], has_edges: bool) -> Schema:
    """A keyword may say where things are in the new tables, but not change the model's inputs."""

    def refuse(keyword: str, trained: Any) -> InputError:
        return InputError(
            f"{keyword}={keywords[keyword]!r} conflicts with the model, {trained}. Leave it out, "
            "or train a model with it."
        )

    inputs = {*saved.features, *saved.vectors}
    if keywords["directed"] is not None and given.directed != saved.directed:
        raise refuse("directed", f"whose edges are {'' if saved.directed else 'un'}directed")
    if given.similarity not in (None, saved.similarity):
        raise refuse("similarity", f"which has similarity={saved.similarity}")
    if (positive := keywords["positive"]) is not None and (
        len(saved.classes) != 2 or spelled_as([positive], saved.classes) != saved.classes[1:]
    ):
        raise refuse("positive", f"whose classes are {saved.classes}, with the positive one last")
    if used := inputs & set(given.dropped):
        raise refuse("drop", f"which has the feature {min(used)!r}")
    if used := (inputs & set(given.categorical)) - set(saved.categorical):
        raise refuse("categorical", f"which does not read {min(used)!r} so")
    if given.weight and not saved.weight:
        raise refuse("weight", "whose edges have no weights")
    if given.via and len(given.via) != len(saved.via):
        raise refuse("via", f"which has via={saved.via}")
    sensitive = given.sensitive or saved.sensitive
    if saved.sensitive and len(sensitive) != len(saved.sensitive):
        raise refuse("sensitive", f"whose groups come from {saved.sensitive}")
    renamed = dict(zip(saved.sensitive, sensitive, strict=False))
    if given.label and saved.label:
        renamed[saved.label] = given.label
    cuts = {renamed[name]: points for name, points in saved.cuts.items()}
    if saved.sensitive and any(cuts.get(name) != at for name, at in given.cuts.items()):
        raise refuse("cut", f"which has cut={saved.cuts}")
    sample_weight = None if saved.sample_weight in given.dropped else saved.sample_weight
    categorical = [renamed.get(name, name) for name in saved.categorical] + given.categorical
    return replace(
        saved,
        id=given.id or saved.id,
        label=given.label or saved.label,
        sensitive=sensitive,
        cuts=cuts | given.cuts,
        unlabeled=list(dict.fromkeys(saved.unlabeled + given.unlabeled)),
        categorical=list(dict.fromkeys(categorical)),
        dropped=list(dict.fromkeys(saved.dropped + given.dropped)),
        similarity=given.similarity if has_edges else saved.similarity,
        source=given.source or saved.source,
        target=given.target or saved.target,
        absent=given.absent,
        weight=given.weight or saved.weight,
        via=saved.via if set(given.via) <= set(saved.via) else given.via,
        time=given.time or [name for name in saved.time if name not in given.dropped],
        sample_weight=given.sample_weight or sample_weight,
    )


def _check(schema: Schema, given: Schema, has_edges: bool) -> None:
    roles = _roles(schema)
    others = [*schema.weight, *schema.via, *schema.time]
    if repeated := [name for name in others if others.count(name) > 1]:
        raise InputError(f"Column {repeated[0]!r} is given twice as a weight, a thing or a time.")
    if taken := {*schema.via, *schema.time, schema.sample_weight} & {schema.id, schema.label} - {
        None
    }:
        raise InputError(
            f"Column {taken.pop()!r} is the id or the label, so it is no thing, time or weight."
        )
    if repeated := [name for name in roles if roles.count(name) > 1]:
        raise InputError(
            f"Column {repeated[0]!r} is given twice as the id, label or sensitive one."
        )
    if wrong := [n for n, points in schema.cuts.items() if n not in schema.sensitive or not points]:
        raise InputError(f"--cut needs a sensitive column and some points, unlike {wrong[0]!r}.")
    if (has_edges or bool(schema.via)) == (schema.similarity is not None):
        raise InputError("Give either an edge table (--edges) or a threshold (--similarity).")
    if given.weight and not has_edges:
        raise InputError("--weight names a column of an edge table. Give --edges.")
    if bool(given.source) != bool(given.target) and not schema.via:
        raise InputError("Give both --source and --target, or neither.")
    if given.source and not has_edges:
        raise InputError("--source and --target name columns of an edge table. Give --edges.")
    if schema.absent not in ("refuse", "skip"):
        raise InputError(f"absent must be refuse or skip, not {schema.absent!r}.")


def _roles(schema: Schema) -> list[str]:
    return [*listed(schema.id), *listed(schema.label), *schema.sensitive]


def _name(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def _names(values: Any) -> list[str]:
    return [str(value) for value in listed(values)]
