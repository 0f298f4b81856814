"""A report's findings as sentences, for someone who is not a specialist."""

from collections.abc import Iterator
from typing import Any

from ..choices import CRITERIA
from ..graph.schema import FEWEST_PEOPLE
from .diagnosis import GIVES_AWAY
from .formatting import column_mean, listed, percent, span
from .verdict import NOT_MET, UNLIKE, Verdict

Content = dict[str, Any]

#: From this fraction of nodes that training used, an audit says that its figures flatter.
LARGELY = 0.25
_MOST_OF_A_KIND = 5  # warnings
_NOTABLE = 0.005  # a smaller change in a gap is not put into words
_OFF_TARGET = 0.05  # how far the positive rate may be from its target without a warning
_EXPECTED_BY = {
    "target": "the target is {}%",
    "training": "{}% was to be expected from training",
    "labels": "{}% have that label",
}


def measured(result: Verdict) -> str:
    """What was measured, against the budget."""
    if result["gap"] is None:
        return "The gap cannot be measured here: it needs two groups, each with nodes that count."
    where = f"By {result['attribute']}, the" if result.get("attribute") else "The"
    meaning, sentences = CRITERIA[result["criterion"]].meaning, []
    if _quotes_gap(result):
        budget = result["max_gap"]
        against = "" if budget is None else f", against a budget of {100 * budget:g}"
        sentences.append(f"{where} gap in {meaning} is {percent(result['gap'])} points{against}.")
    if _quotes_ratio(result):
        start = "The" if sentences else f"In {meaning}, {where[0].lower()}{where[1:]}"
        sentences.append(
            f"{start} lowest rate is {result['ratio']:.3f} of the highest, and must be at least "
            f"{result['min_ratio']:g}."
        )
    return " ".join(sentences)


def certainty(result: Verdict) -> str:
    """How sure that is."""
    sentences = []
    if result["gap"] is not None:
        ranges = [f"the gap is {span(result['interval'])} points"] * _quotes_gap(result)
        if _quotes_ratio(result):
            ranges.append("the ratio is {:.3f} to {:.3f}".format(*result["ratio_interval"]))
        sentences.append(f"Allowing for chance and for links (95%), {listed(ranges)}.")
    if result["unmeasured"] and result["gap"] is not None:
        sentences.append(
            f"That leaves out {listed(result['unmeasured'])}, where fewer than {FEWEST_PEOPLE} of "
            "these nodes count."
        )
    elif result["unmeasured"]:
        sentences.append(f"Fewer than {FEWEST_PEOPLE} count in {listed(result['unmeasured'])}.")
    if result["nodes_needed"]:
        sentences.append(f"At these rates, about {result['nodes_needed']:,} nodes would settle it.")
    return " ".join(sentences)


def parts(result: Verdict) -> list[tuple[str, Verdict]]:
    """With several sensitive columns, each one's name and verdict, and then the intersection's."""
    each = list(result["attributes"].items())
    return [*each, (" & ".join(result["attributes"]), result["intersection"])] if each else []


def alarm(content: Content) -> str:
    """Why the answers are of no use, whatever the gap; nothing if they are."""
    if content["verdict"]["status"] == UNLIKE:
        return (
            f"The values of {listed(content['drift']['broken'])} are nothing like those in "
            "training, and the scores have moved. Check the units and the feed, or train again."
        )
    if not (found := content["verdict"]["one_answer"]):
        return ""
    share, answer = found["share"], content["about"]["classes"][found["class"]]
    who = "everyone" if share == 1 else f"{min(100 * share, 99.9):.1f}% of the nodes"
    against = _EXPECTED_BY[found["by"]].format(percent(found["expected"])) if found["by"] else ""
    return (
        f"The model gives {who} the same answer, {answer!r}{', though ' * bool(against)}{against}. "
        "That is of no use, and it is not fairness."
    )


def cost(fair: Any, plain: Any) -> str:
    """What fairness cost, from the figures of a model and of the same one without fairness."""
    # The scores are the same where the model has no fairness term either.
    if None in (fair["auroc"], plain["auroc"]) or fair["auroc"] == plain["auroc"]:
        return ""
    titles = {"auroc": "AUROC", "balanced_accuracy": "balanced accuracy"}
    changes = [
        f"{title} from {percent(plain[name])} to {percent(fair[name])}"
        for name, title in titles.items()
    ]
    sentences = [f"Fairness took {listed(changes)}."]
    gaps = {name: (plain[f"{name}_gap"], fair[f"{name}_gap"]) for name in CRITERIA}
    for verb, sign in (("narrowed", -1), ("widened", 1)):
        changes = [
            f"the {name} gap from {percent(before)} to {percent(after)} points"
            for name, (before, after) in gaps.items()
            if None not in (before, after) and sign * (after - before) >= _NOTABLE
        ]
        sentences += [f"It {verb} {listed(changes)}."] * bool(changes)
    return " ".join(sentences)


def other_gaps(content: Content) -> str:
    """The gaps of the criteria that the budget is not for."""
    result = content["verdict"]
    gaps = [
        f"the {name} gap is {percent(content[key])} points ({span(content['intervals'][key])})"
        for name in CRITERIA
        if name != result["criterion"] and content[key := f"{name}_gap"] is not None
    ]
    has_budget = result["max_gap"] is not None or result["min_ratio"] is not None
    return f"The budget is for {result['criterion']}; {listed(gaps)}." * bool(gaps and has_budget)


def warnings(content: Content) -> list[str]:
    """What a reader should know before relying on the figures, the gravest first."""
    return [*_about_the_model(content), *_about_drift(content), *_about_the_data(content)]


def _quotes_ratio(result: Verdict) -> bool:
    return result["min_ratio"] is not None and result["ratio"] is not None


def _quotes_gap(result: Verdict) -> bool:
    return result["max_gap"] is not None or not _quotes_ratio(result)


def _about_the_model(content: Content) -> Iterator[str]:
    if not content["finished"]:
        yield "This model is unfinished: its training was stopped early. Go on with --resume."
    share = content["trained_on"] or 0
    if share >= LARGELY:
        which = (
            "these nodes" if share > 0.95 else f"about {100 * round(share, 1):.0f}% of these nodes"
        )
        yield (
            f"The model was trained on {which}, so the figures flatter it. Audit it on others, "
            "which --only can name."
        )
    result = content["verdict"]
    if result["attribute"] and result["intersection"]["status"] == NOT_MET != result["status"]:
        yield (
            "The budget is for each sensitive column on its own. Their intersection is outside it, "
            f"with a gap of {percent(result['intersection']['gap'])} points."
        )
    target = content["about"]["options"]["positive_rate"]
    low, high = content["intervals"]["positive_rate"]
    if target and low is not None and not low - _OFF_TARGET <= target <= high + _OFF_TARGET:
        yield (
            f"{percent(content['positive_rate'])}% are predicted positive, against a target of "
            f"{percent(target)}%."
        )


def _about_drift(content: Content) -> Iterator[str]:
    drift = content["drift"]
    if drift is None:
        return
    shifted = [row for row in drift["features"] if row["shifted"]]
    for row in shifted[:_MOST_OF_A_KIND]:
        yield f"The column {row['column']} has shifted since training{_means(row, 'its')}."
    if rest := [row["column"] for row in shifted[_MOST_OF_A_KIND:]]:
        yield f"So have these columns: {listed(rest)}."
    for row in drift["columns"]:
        if row["shifted"]:
            yield (
                f"{percent(row['now'])}% of the cells of {row['column']} are {row['cells']}, "
                f"against {percent(row['training'])}% in training."
            )
    for name in ("degrees", "scores"):
        if drift[name]["shifted"]:
            yield f"The {name} have shifted since training{_means(drift[name], 'their')}."


def _means(row: dict[str, Any], whose: str) -> str:
    if None in (row["training"], row["now"]):
        return ""
    then, now = (column_mean(row[key], row.get("kind", "number")) for key in ("training", "now"))
    return f": {whose} mean went from {then} to {now}"


def _about_the_data(content: Content) -> Iterator[str]:
    if column := content["about"].get("sample_weight"):
        yield (
            f"Each node counts by its {column}. The intervals allow for that: the "
            f"{content['nodes']:,} nodes are worth {content['effective_nodes']:,.0f} equal ones."
        )
    for row in content["label_leaks"][:_MOST_OF_A_KIND]:
        yield (
            f"{row['input']} alone gives the label away (AUROC {percent(row['auroc'])}). If it is "
            "recorded after the outcome, drop it: the accuracy here will not hold in use."
        )
    for row in content["proxies"]:
        if row["auroc"] >= GIVES_AWAY:
            yield (
                f"{row['input']} alone gives {row['attribute']} away (AUROC "
                f"{percent(row['auroc'])}). A model that reads it sees the group: drop it."
            )
    groups = content["by_group"]
    for row in groups.values():
        if not row["known"]:
            rate = row["positive_rate"]
            theirs = "" if rate is None else f" {percent(rate)}% of them are predicted positive."
            yield f"{row['nodes']:,} nodes have no known group, and count in no gap.{theirs}"
    if tiny := [name for name, row in groups.items() if row["nodes"] < FEWEST_PEOPLE]:
        yield f"No figure is given for {listed(tiny)}: fewer than {FEWEST_PEOPLE} people."
