"""What `dgl-fair train` leaves behind: a model, its history, its predictions and its report."""

import csv
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..audit.formatting import HEADLINES
from ..audit.report import Report
from ..distributed.ranks import ProcessGroup
from ..distributed.servers import RemoteGraph
from ..estimator import HISTORY, FairNodeClassifier
from ..files import write_json, write_table
from ..graph.graph import Graph, open_graph
from ..graph.schema import ROLES, TEST, TRAIN, VALIDATION
from ..graph.splits import hold_out, test_mask
from ..graph.store import write_store
from ..model.model import ABOUT, Model
from ..options import Options
from ..training import checkpoints
from ..training.loop import Row

_PREDICTIONS, _METRICS, _REPORT = "predictions.parquet", "metrics.json", "report.html"


class Sides(NamedTuple):
    train: Graph
    test: Graph | None = None
    tested: NDArray[np.bool_] | None = None  #: which rows of the node table are test nodes

    @classmethod
    def of(cls, graph: Graph, test_size: float, seed: int, kind: str) -> "Sides":
        if graph.roles is None and test_size == 0:
            return cls(graph)
        tested = test_mask(graph, test_size, seed)
        if graph.roles is not None and not tested.any():
            return cls(graph)
        return cls(*graph.divide(tested, kind), tested)

    @classmethod
    def shared(
        cls, graph: Graph, test_size: float, seed: int, kind: str, processes: ProcessGroup
    ) -> "Sides":
        """Each machine splits once, and its ranks map the one training graph."""
        if test_size == 0 or kind == "transductive":
            return cls.of(graph, test_size, seed, kind)  # which copies nothing
        made: list[Sides] = []

        def write(folder: Path) -> None:
            made.append(cls.of(graph, test_size, seed, kind))
            write_store(made[0].train, folder)

        def read(folder: Path) -> Graph:
            (train := open_graph(folder)).verify()
            return train

        train = processes.share(write, read)
        return made[0]._replace(train=train) if made else cls(train)


class RunFolder:
    """A checkpoint stands in it until everything else is written."""

    def __init__(self, path: Path) -> None:
        self.path, self.checkpoint = path, path / checkpoints.NAME

    def holds_finished(self, graph: Graph | RemoteGraph, options: Options) -> bool:
        """Whether this very run has ended here. Any other finished run is an error."""
        if self.checkpoint.exists() or not (self.path / ABOUT).exists():
            return False
        model = Model.load(self.path, "cpu")
        checkpoints.check_same_run(
            checkpoints.run_identity(model.options, model.profile["sha256"]),
            checkpoints.run_identity(options, graph.digest),
        )
        return True

    def train(
        self,
        graph: Graph | RemoteGraph,
        options: Options,
        *,
        resume: bool,
        say: Callable[[str], None],
    ) -> FairNodeClassifier:
        model, writes = FairNodeClassifier(**options.to_dict()), ProcessGroup.current().rank == 0
        rows: list[Row] = []

        def record(row: Row) -> None:
            if not rows:  # a resumed run's file may be ahead of its checkpoint
                write_table(self.path / HISTORY, model.history)
            else:
                with (self.path / HISTORY).open("a", newline="") as file:
                    csv.writer(file, lineterminator="\n").writerow(row.values())
            rows.append(row)

        try:
            callback = record if writes else None
            model.fit(graph, callback=callback, progress=True, checkpoint=self.path, resume=resume)
        except (KeyboardInterrupt, SystemExit):
            if writes and model.__sklearn_is_fitted__():
                self._save(model)
                say(f"Stopped. The best model so far is in {self.path}; --resume goes on.")
            raise
        if writes:
            self._save(model)
        return model

    def _save(self, model: FairNodeClassifier) -> None:
        model.save(self.path, overwrite=True)
        for name in (_PREDICTIONS, _METRICS, _REPORT):  # they would describe another model
            (self.path / name).unlink(missing_ok=True)

    def add_evidence(self, model: FairNodeClassifier, sides: Sides, *, references: bool) -> Report:
        """Without a test graph, the report is on the validation nodes, or else the others."""
        train, test, tested = sides
        _, held = hold_out(train, model.options.validation_size, model.options.seed)
        roles = np.where(np.isin(train.target_rows, held), VALIDATION, TRAIN).astype(np.uint8)
        predictions = model.predict(train)
        if test is not None and tested is not None:
            order = np.where(tested, len(roles) + tested.cumsum(), (~tested).cumsum()) - 1
            predictions = pl.concat([predictions, model.predict(test)])[order]
            roles = np.pad(roles, (0, tested.sum()), constant_values=TEST)[order]
        split = pl.Series("split", ROLES).gather(roles)
        write_table(self.path / _PREDICTIONS, predictions.insert_column(1, split))
        if test is None:
            side = "validation" if len(held) else "train"
            report = model.evaluate(replace(train, targets=held) if len(held) else train)
        else:
            side, report = "test", model.evaluate(test, training=train if references else None)
        write_report(self.path, report, side)
        return report

    def finish(self) -> None:
        self.checkpoint.unlink(missing_ok=True)


def write_report(folder: Path, report: Report, side: str) -> None:
    metrics: dict[str, Any] = {"test": dict.fromkeys(HEADLINES), side: report.to_dict()}
    report.to_html(folder / _REPORT)
    write_json(folder / _METRICS, metrics)
