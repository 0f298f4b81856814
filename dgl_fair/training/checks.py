"""Turn a network into a model that could be saved, and measure it on held-out nodes."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..decision.calibration import calibrate, log_softmax
from ..decision.decision import Decision
from ..decision.erasure import Eraser, fit_eraser
from ..decision.forecast import forecast, measured_gap
from ..decision.landing import Aim, Sample, land
from ..decision.operating_point import at_rate, threshold_offset
from ..decision.ranking import area_under_roc
from ..decision.uncertainty import GroupRates, criterion_rates, group_rates
from ..nn.network import Network
from ..objectives.budget import apply
from ..objectives.criteria import Rates
from ..objectives.multiplier import quantile_offset
from ..options import Options
from ..sampling.seeds import equal_shares, resampled
from .members import FITTED_BY_NONE
from .problem import FINAL_NODES, Problem

Array = NDArray[Any]

_INTERIM_NODES = 6_000
_FINAL_TRIES, _INTERIM_TRIES = 12, 4  # of the landing
_DRAWS_A_NODE = 4  # of a resample by weight, in which a node is then a quarter off at most
#: Past either, checks during training also sample each node's neighbours.
_LARGE_NODES, _LARGE_EDGES = 20_000, 4_000_000


class Result(NamedTuple):
    decision: Decision
    loss: float  #: class-balanced cross-entropy
    one_class: bool
    excess: float  #: how far the held-out gap is from its aim
    auroc: float | None = None  #: of the validation nodes, like `gap`
    gap: float | None = None  #: by the criterion
    #: `(sets, conditions)`: where the budget is worth steering for, by what has been seen so far.
    steered: Tensor | None = None
    # Only a final check gives the rest.
    nodes: Tensor | None = None  #: a uniform sample
    logits: Tensor | None = None  #: of those nodes
    forecast: dict[str, Any] | None = None
    eraser: Eraser | None = None


class Check:
    """Calibrates the head and lands it on the budget, by held-out scores.

    Where nothing is held out, the training scores must do. A `final` check is always exact, and
    takes up to 100,000 nodes for each purpose. If it `forecasts`, it clusters the whole graph.
    """

    def __init__(
        self, problem: Problem, options: Options, *, final: bool, forecasts: bool = True
    ) -> None:
        self.problem, self.options, self.final, self.forecasts = problem, options, final, forecasts
        known, random = problem.known, np.random.default_rng([options.seed, 2])
        num_edges = problem.shape.mean_degree * len(known.labels)
        self.exact = final or (len(known.rows) <= _LARGE_NODES and num_edges <= _LARGE_EDGES)
        most = FINAL_NODES if final else _INTERIM_NODES
        # One order serves every purpose, so that the samples overlap as far as they can.
        shuffled = random.permutation(known.rows)
        folds, is_validation = problem.folds[shuffled], np.zeros(len(known.labels), np.bool_)
        is_validation[known.validation if len(known.validation) else known.train] = True

        def by_group(rows: Array, count: int) -> Array:
            groups = known.groups[rows]
            pools = [rows[groups == group] for group in range(known.num_groups)]
            quotas = equal_shares([len(pool) for pool in pools], count)
            return np.concatenate([rows[:0], *(p[:n] for p, n in zip(pools, quotas, strict=True))])

        samples = {
            "labelled": shuffled[is_validation[shuffled]][:most],
            "uniform": shuffled[: most if options.positive_rate or final else 0],
            "held_out": by_group(problem.held_out(shuffled), most * (options.has_budget or final)),
            "fitted": by_group(shuffled[folds != FITTED_BY_NONE], most * options.has_budget),
        }
        samples["at_rate"] = samples["uniform"]
        if known.sample_weights is not None:  # whatever is computed from these is then weighted
            for name in ("labelled", "at_rate"):
                rows, count = samples[name], _DRAWS_A_NODE * len(samples[name])
                samples[name] = resampled(rows, known.sample_weights[rows], count, start=0.5)
        self.nodes = np.unique(np.concatenate(list(samples.values())))
        #: For each purpose, its nodes' places in `self.nodes`.
        self.places = {
            name: self.nodes.searchsorted(np.sort(rows)) for name, rows in samples.items()
        }
        for name in ("held_out", "fitted"):  # a `Sample` is sorted by group
            groups = known.groups[self.nodes[self.places[name]]]
            self.places[name] = self.places[name][np.argsort(groups, kind="stable")]
        self.folds = torch.from_numpy(problem.folds[self.nodes]).long()

    @torch.no_grad()
    def __call__(self, network: Network, steered: Tensor | None) -> Result:
        """`steered` are the sets that training steers, if it has a budget."""
        members = self.problem.members
        outputs = self.problem.feed.outputs(network, torch.from_numpy(self.nodes), exact=self.exact)
        embedding = torch.cat([output.embedding[0].cpu() for output in outputs])
        mean = embedding.mean(0)
        centered = embedding.sub_(mean)  # until the end, the head is for these
        judged = members.part_of(centered, members.judging[self.folds])

        weight = network.head().cpu() * (members.gain / members.count)
        decision = self._calibrated(weight, network.bias.cpu() + mean @ weight, judged)
        decision = self._at_rate(decision, judged)
        excess = 0.0
        if steered is not None:
            decision, excess, steered = self._land(decision, centered, judged, steered)
        loss, one_class, auroc, gap = self._validate(decision, judged)

        # The members' mean is less spread out than any one of them, so it has its own quantile.
        decision = self._at_rate(decision, centered)
        uncentered = decision._replace(bias=decision.bias - mean @ decision.weight)
        result = Result(uncentered, loss, one_class, excess, auroc, gap, steered)
        return self._completed(result, decision, centered, mean) if self.final else result

    def _completed(
        self, result: Result, decision: Decision, centered: Tensor, mean: Tensor
    ) -> Result:
        """With what only a saved model needs."""
        known = self.problem.known
        result = result._replace(
            nodes=self._take(torch.from_numpy(self.nodes), "uniform"),
            logits=self._take(decision.logits(centered), "uniform"),
        )
        if known.schema.sensitive and self.forecasts:
            measured = self._measure(decision, centered) if known.holds_out else None
            result = result._replace(forecast=forecast(self.problem.budget, measured))
        if self.options.has_penalty and self.options.erase:
            groups = torch.from_numpy(known.groups[self.nodes]).long()
            if eraser := fit_eraser(centered, groups, decision.weight):
                result = result._replace(eraser=eraser._replace(mean=eraser.mean + mean))
        return result

    def _take(self, values: Tensor, purpose: str) -> Tensor:
        return values.index_select(0, torch.from_numpy(self.places[purpose]))

    def _at_rate(self, decision: Decision, embedding: Tensor) -> Decision:
        rate = self.options.positive_rate
        return at_rate(decision, self._take(embedding, "at_rate"), rate) if rate else decision

    def _labelled(self, decision: Decision, judged: Tensor) -> tuple[Array, Array]:
        """The `(classes, nodes)` held-out logits of the validation nodes, and their labels."""
        logits = self._take(decision.logits(judged), "labelled").T.double().contiguous().numpy()
        return logits, self.problem.known.labels[self.nodes[self.places["labelled"]]]

    def _calibrated(self, weight: Tensor, bias: Tensor, judged: Tensor) -> Decision:
        base_rates = self.problem.known.base_rates
        offset = threshold_offset(torch.from_numpy(base_rates), self.options.threshold)
        slope, intercepts = 1.0, np.log(base_rates)
        if self.options.calibrate:
            logits, labels = self._labelled(Decision(weight, bias, offset), judged)
            slope, intercepts = calibrate(logits, labels, base_rates)
        return Decision(slope * weight, slope * bias + torch.from_numpy(intercepts).float(), offset)

    def _validate(
        self, decision: Decision, judged: Tensor
    ) -> tuple[float, bool, float | None, float | None]:
        """The class-balanced cross-entropy, whether all get one answer, the AUROC and the gap."""
        logits, labels = self._labelled(decision, judged)
        logs = log_softmax(logits - np.log(self.problem.known.base_rates)[:, None])
        counts = np.bincount(labels)
        loss = -(logs[labels, np.arange(len(labels))] / counts[labels]).sum()
        chosen = (logits + decision.offset.numpy()[:, None]).argmax(0)
        loss, one_class = float(loss / np.count_nonzero(counts)), bool((chosen == chosen[0]).all())
        return loss, one_class, area_under_roc(logs, labels), self._gap(labels, chosen)

    def _gap(self, labels: Array, chosen: Array) -> float | None:
        """The widest gap that the budget would count among the validation nodes."""
        known, budget = self.problem.known, self.problem.budget
        if not known.schema.sensitive:
            return None
        measured = criterion_rates(
            budget.criterion,
            labels=labels,
            predictions=chosen,
            groups=known.groups[self.nodes[self.places["labelled"]]],
            clusters=None,
            num_classes=self.problem.shape.classes,
            num_groups=known.num_groups,
        )
        return measured_gap(budget, measured)

    def _choices(self, decision: Decision, centered: Tensor) -> Tensor:
        """`Members.expected_choices` for the held-out nodes."""
        members, positive_rate = self.problem.members, self.options.positive_rate
        logits = members.logits_of_each(decision, centered)
        if positive_rate is None:
            logits += decision.offset.float()
        else:
            logits += quantile_offset(self._take(logits, "at_rate"), positive_rate)
        return members.expected_choices(*(self._take(v, "held_out") for v in (logits, self.folds)))

    def _measure(self, decision: Decision, centered: Tensor) -> GroupRates:
        """The groups' rates, with a covariance that allows for linked nodes and hubs."""
        rows, rates = self.nodes[self.places["held_out"]], self._rates("held_out")
        return group_rates(
            outcomes=self._choices(decision, centered)[:, rates.classes].numpy(),
            counted=rates.members.numpy() > 0,
            groups=self.problem.known.groups[rows],
            clusters=self.problem.clusters()[rows],
            num_groups=rates.num_groups,
            weights=self.problem.known.weights_of(rows),
        )

    def _land(
        self, decision: Decision, centered: Tensor, judged: Tensor, steered: Tensor
    ) -> tuple[Decision, float, Tensor]:
        """The landed head, its excess over the aim, and the sets that are now worth steering."""
        problem, budget, members = self.problem, self.problem.budget, self.problem.members
        held_out = Sample(self._take(judged, "held_out"), self._rates("held_out"))

        def measure(head: Decision) -> Tensor:
            return held_out.rates(self._choices(head, centered))

        rates, counts = measure(decision), held_out.rates.counts
        steered = steered | budget.worth_steering(rates, counts)
        contrast = budget.contrast(problem.group_counts, steered)
        reference = apply(contrast.reference, rates)
        # A quick sample must not aim lower than the final one will, or it would misjudge the cost.
        sizes = (counts if self.final else problem.measured_counts).clamp(min=1)
        variances = reference * (1 - reference) * apply(contrast.deviation**2, 1 / sizes)
        errors = linked_errors = variances.clamp(min=0).sqrt()
        if self.final:
            covariance = torch.from_numpy(self._measure(decision, centered).covariance).float()
            linked = ((contrast.deviation @ covariance) * contrast.deviation).sum(2).T
            linked_errors = variances.maximum(linked).clamp(min=0).sqrt()
        margin, rate = budget.margin(reference, linked_errors), self.options.positive_rate
        uniform = self._take(judged, "at_rate") if rate else judged[:0]
        aim = Aim(contrast, margin, errors, measure, rate, uniform)
        fitting = members.fitting[self._take(self.folds, "fitted")]
        fitted = members.part_of(self._take(centered, "fitted"), fitting)
        tries = _FINAL_TRIES if self.final else _INTERIM_TRIES
        return *land(decision, Sample(fitted, self._rates("fitted")), held_out, aim, tries), steered

    def _rates(self, purpose: str) -> Rates:
        return self.problem.rates(self.nodes[self.places[purpose]])
