"""The Python interface: fit, predict, evaluate, save and load."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._fork import check_polars_works
from .choices import backbone_name
from .distributed.ranks import ProcessGroup
from .distributed.servers import RemoteGraph
from .errors import InputError, ModelWarning, NotFittedError
from .files import PathLike, check_unused, write_table
from .graph.graph import Graph
from .graph.schema import FEWEST_PEOPLE, Schema
from .kernels.pages import allocate
from .model.model import Model
from .options import Options, describe_options, takes_fields_of
from .training.interruption import deferred_signals
from .training.loop import Row
from .training.run import Callback, Fit

if TYPE_CHECKING:
    import polars as pl

    from .audit.report import Report
    from .model.explanation import Explanation
    from .model.scorer import Scorer

HISTORY = "history.csv"
_UNFINISHED = (
    "This model is unfinished: its training was stopped early. Go on with --resume (resume=True "
    "in Python), or train it again."
)


class FairNodeClassifier:
    """A graph neural network that is trained to treat groups alike.

    `method` is a preset that the other options override, so the defaults below are those of the
    method `fair`: `FairNodeClassifier(backbone="gin", max_gap=0.05).fit(graph)`.

    `backbone` may also be a class of your own. `MyNet(in_feats)` is then a torch module, whose
    `forward(blocks, x)` takes `layers` DGL blocks and gives a list of each layer's states.
    """

    __doc__ = f"{inspect.cleandoc(__doc__ or '')}\n\n{describe_options()}"

    @takes_fields_of(Options)
    def __init__(self, **options: Any) -> None:
        self.options = Options.resolve(**options)
        self._model: Model | None = None
        self._fit: Fit | None = None
        self._history: list[Row] = []

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self._overrides().items())
        return f"FairNodeClassifier({shown})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every option, with the method's preset filled in.

        Args:
            deep: Passed by scikit-learn. No option is an estimator, so it changes nothing.

        Returns:
            Each option's value, by its name.
        """
        return dict(vars(self.options))

    def set_params(self, **options: Any) -> FairNodeClassifier:
        """Change options for the next `fit`. Those still at the preset follow a new `method`.

        Args:
            options: Any of the constructor's keywords.

        Returns:
            This classifier.
        """
        kept = self._overrides()
        ratio_removed = self.options.min_ratio and options.get("min_ratio", True) is None
        if ratio_removed and kept["max_gap"] is None:
            del kept["max_gap"]  # the ratio stood in for the preset's gap, which now returns
        self.options = Options.resolve(**kept | options)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags())

    def __sklearn_clone__(self) -> FairNodeClassifier:
        return FairNodeClassifier(**self.get_params())

    def _overrides(self) -> dict[str, Any]:
        preset = Options.resolve(method=self.options.method)
        changed = {k: v for k, v in self.get_params().items() if v != getattr(preset, k)}
        if self.options.min_ratio is not None:
            changed["max_gap"] = self.options.max_gap
        return {"method": self.options.method} | changed

    def fit(
        self,
        graph: Graph | RemoteGraph,
        *,
        callback: Callback | None = None,
        progress: bool = False,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> FairNodeClassifier:
        """Train on the graph's labelled nodes. After Ctrl-C, the best model so far is usable.

        Where torch.distributed is initialised, all its ranks train one model together.

        Args:
            graph: The training graph, with a label and, for any fairness term, groups.
            callback: Gets each epoch's row of the history, and may return True to stop training.
                Within it, `predict` and `evaluate` use the model as it then is.
            progress: Whether to show a bar on standard error.
            checkpoint: A folder in which to keep the run's state as it goes.
            resume: Whether to go on from that state, to the result of an uninterrupted run.

        Returns:
            This classifier, trained. It warns with a `ModelWarning` if its forecast cannot promise
            the budget.
        """
        graph = graph if isinstance(graph, RemoteGraph) else _checked(graph)
        self._fit = Fit(graph, self.options, ProcessGroup.current(), checkpoint, resume)
        self._model, self._history = None, self._fit.training.progress.history
        try:
            with deferred_signals() as signals:
                self._fit.run(callback, progress, signals)
                self._model = self._fit.model()
        finally:
            self._fit = None
        if (forecast := self._model.forecast) and forecast["within_budget"] is False:
            warnings.warn(forecast["sentence"], ModelWarning, stacklevel=2)
        return self

    @property
    def model(self) -> Model:
        """The trained network with its encoding and its head. It is not a stable interface."""
        if self._fit is not None:
            return self._fit.model(best=False)
        if self._model is None:
            raise NotFittedError("This classifier is not trained yet. Call fit, or dgl_fair.load.")
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    @property
    def schema(self) -> Schema:
        """How the training tables were read. Pass it to `read_graph` for new tables."""
        return self.model.schema

    @property
    def classes_(self) -> list[Any]:
        """The label's values, in the order of `predict_proba`'s columns."""
        return list(self.schema.classes)

    @property
    def threshold_(self) -> float | None:
        """With two classes, the score above which the prediction is positive."""
        return self.model.decision.threshold if len(self.classes_) == 2 else None

    @property
    def forecast_(self) -> dict[str, Any] | None:
        """The gap to expect on new people like those of training, measured on held-out nodes.

        `gap` and its 95% `interval` are fractions, like `ratio` and `ratio_interval`.
        `within_budget` says whether the whole interval is, and `sentence` puts it into words. It is
        `None` for a model without a sensitive attribute, or of format version 1.
        """
        return deepcopy(self.model.forecast)

    @property
    def history(self) -> pl.DataFrame:
        """A row for each epoch: its steps, seconds and losses, and held-out AUROC and gap."""
        import polars as pl

        return pl.DataFrame(self._history, infer_schema_length=None)

    def predict(self, graph: Graph, *, only: Any = None) -> pl.DataFrame:
        """Score the nodes of a graph, which needs no label.

        Args:
            graph: The nodes to score, with the people whom they link to.
            only: The ids to score, or a boolean mask of the nodes. By default all.

        Returns:
            A Polars frame of `id`, `score` and `prediction`, in the order of the node table or of
            `only`. With more than two classes, each also has a column `score_<class>`.
        """
        from .model.predictions import predictions

        graph, model = _checked(graph, only), self._model_to_use()
        logits = model.logits(model.surroundings(graph))
        return predictions(model, graph.ids[graph.target_rows], logits)

    def scorer(self, graph: Graph, *, absent: Literal["refuse", "skip"] | None = None) -> Scorer:
        """Get ready to score newcomers against a known graph, in a millisecond or two each.

        The graph's inputs are computed now, once. A store's go to a scratch file.

        Args:
            graph: The people whom newcomers may link to: any graph, or an opened store.
            absent: Whether to `refuse` or `skip` a link to an unknown id. By default, as the graph
                was read.

        Returns:
            A function of new rows and their links, which gives what `predict` would give for them
            on the joined graph: `score([{"id": 7, "income": 100}], [(7, 3), (7, 12)])`.
        """
        from .model.scorer import Scorer

        return Scorer(self._model_to_use(), _checked(graph), absent)

    def predict_proba(self, graph: Graph, *, only: Any = None) -> NDArray[np.float64]:
        """Each class's calibrated probability.

        Args:
            graph: The nodes to score, with the people whom they link to.
            only: The ids to score, or a boolean mask of the nodes. By default all.

        Returns:
            A `(nodes, classes)` array, with its columns in the order of `classes_`.
        """
        model = self._model_to_use()
        return model.decide(model.logits(model.surroundings(_checked(graph, only))))[0]

    def score(self, graph: Graph, *, only: Any = None) -> float:
        """The AUROC of the labelled nodes: one number to tune by, where `evaluate` gives them all.

        Args:
            graph: Nodes that training has not seen, with their labels.
            only: The ids to count, or a boolean mask of the nodes. By default all.

        Returns:
            A fraction. With more than two classes, it is the mean of each against the rest.
        """
        from .audit.metrics import auroc

        graph = _checked(graph, only)
        known = graph.aligned(replace(self.schema, groups=graph.schema.groups))
        labels, scores = known.labels[graph.target_rows], self.predict_proba(graph)
        area = auroc(labels=labels, scores=scores, weights=graph.target_weights)
        if math.isnan(area):
            raise InputError(
                f"score needs at least {FEWEST_PEOPLE} labelled nodes in a class and as many "
                "outside it. Give the graph its label, or score more nodes."
            )
        return area

    def embed(self, graph: Graph, *, only: Any = None) -> NDArray[np.float32]:
        """The representation that the scores' log-odds are a linear function of.

        Args:
            graph: The nodes to embed, with the people whom they link to.
            only: The ids to embed, or a boolean mask of the nodes. By default all.

        Returns:
            A `(nodes, hidden)` float32 array.
        """
        graph, model = _checked(graph, only), self._model_to_use()
        out, start = allocate((len(graph.target_rows), model.network.shape.hidden), np.float32), 0
        for output in model.outputs(model.surroundings(graph)):
            chunk = model.erased(output.embedding[0]).cpu().numpy()
            out[start : start + len(chunk)], start = chunk, start + len(chunk)
        return out

    def evaluate(
        self,
        graph: Graph,
        *,
        only: Any = None,
        thorough: bool = True,
        training: Graph | None = None,
    ) -> Report:
        """Measure accuracy, fairness and stability on a graph that training has not seen.

        Args:
            graph: The nodes to audit. Parity and drift need no labels.
            only: The ids to audit, or a boolean mask of the nodes. By default all.
            thorough: Whether to probe every layer, and to certify.
            training: The training graph, to also fit and score reference models.

        Returns:
            A `Report`, which prints as a table and writes itself as a page.
        """
        from .audit.evaluation import evaluate

        check_polars_works("evaluate")
        graph, model = _checked(graph, only), self._model_to_use()
        training = training and model.with_same_columns(training)
        return evaluate(model, model.with_same_columns(graph), thorough=thorough, training=training)

    def explain(self, graph: Graph, id: Any) -> Explanation:
        """The reasons for one node's score: its columns, and its own data against others'.

        Args:
            graph: A graph that holds the node and the people around it.
            id: The node's id.

        Returns:
            An `Explanation`, which prints as a table.
        """
        from .model.explanation import explain

        return explain(self._model_to_use(), _checked(graph, [id]))

    def reasons(
        self, graph: Graph, *, only: Any = None, top: int = 4, parts: bool = False
    ) -> pl.DataFrame:
        """The columns that most held each score below the threshold, or lifted it above.

        Each person is compared with a typical one who scores just at the threshold. With more than
        two classes, the reasons are for the predicted class against the runner-up.

        Args:
            graph: The nodes to explain, with the people whom they link to.
            only: The ids to explain, or a boolean mask of the nodes. By default all.
            top: The most reasons to give for one person.
            parts: Whether to also split each effect into `own` and `neighbors`.

        Returns:
            A Polars frame of `id`, `rank` from 1, `column` and `effect`, in log-odds. An effect is
            that of the column's cells of the person and of the people around them.
        """
        from .model.explanation import reasons

        return reasons(self._model_to_use(), _checked(graph, only), top, parts)

    def certify(self, graph: Graph, *, only: Any = None) -> pl.DataFrame:
        """Bound how far each prediction can move when every node's inputs move.

        Args:
            graph: The nodes to certify, with the people whom they link to.
            only: The ids to certify, or a boolean mask of the nodes. By default all.

        Returns:
            A Polars frame of `id`; `score_bound`, the most that the score moves for a unit of
            distance; `radius`, within which the prediction stays; and `flip_certified`, whether it
            stays under any change of groups. Distances are in the network's standardised inputs.
        """
        import polars as pl

        from .audit.certificates import CERTIFIABLE, certify

        check_polars_works("certify")
        graph, model = _checked(graph, only), self._model_to_use()
        if model.options.backbone not in CERTIFIABLE:
            raise InputError(
                f"Only these backbones have a certificate: {', '.join(CERTIFIABLE)}. This model's "
                f"is {backbone_name(model.options.backbone)}."
            )
        given = model.surroundings(graph)
        found = certify(model, given.blocks, model.logits(given))
        return pl.DataFrame({"id": graph.ids[graph.target_rows], **found._asdict()})

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write the model and its history, for `dgl_fair.load`. Nothing is pickled.

        Args:
            folder: Where to write. It is made if it does not exist.
            overwrite: Whether to write into a folder that holds anything.
        """
        check_unused(folder, overwrite)
        self.model.save(folder)
        if self._history:
            write_table(Path(folder, HISTORY), self.history)

    def _model_to_use(self) -> Model:
        model = self.model
        if not model.finished:
            warnings.warn(_UNFINISHED, ModelWarning, stacklevel=3)
        return model


def load(
    folder: PathLike, *, device: str = "auto", backbone: Callable[[int], Any] | None = None
) -> FairNodeClassifier:
    """Open what `save` or `dgl-fair train` wrote.

    Args:
        folder: The folder that holds `model.json`.
        device: Where to predict: `auto`, `cpu` or `cuda`.
        backbone: The class of your own that the model was trained with, if it was.

    Returns:
        A trained classifier.
    """
    import pyarrow.csv

    model, history = Model.load(folder, device, backbone), Path(folder, HISTORY)
    classifier = FairNodeClassifier()
    classifier.options, classifier._model = model.options, model
    if history.exists():
        # Not by Polars, whose threads would then be lost to every worker that a server forks.
        with suppress(pyarrow.ArrowInvalid):  # it is empty
            options = pyarrow.csv.ReadOptions(use_threads=False)
            classifier._history = pyarrow.csv.read_csv(history, options).to_pylist()
    if not model.finished:
        warnings.warn(_UNFINISHED, ModelWarning, stacklevel=2)
    return classifier


def _checked(graph: Graph, only: Any = None) -> Graph:
    if not isinstance(graph, Graph):
        raise InputError(
            f"Expected a dgl_fair.Graph, not {type(graph).__name__}. Make one with read_graph, "
            "Graph.from_arrays, Graph.from_dgl or Graph.from_pyg."
        )
    return graph if only is None else graph.only(only)
