"""What `dgl-fair train` leaves behind: a model, its history, its predictions and its report."""

import csv
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..audit.formatting import HEADLINES
from ..audit.report import Report
from ..distributed.ranks import ProcessGroup
from ..distributed.servers import RemoteGraph
from ..errors import InputError
from ..estimator import HISTORY, FairNodeClassifier
from ..files import atomic_files, move_files, named_in_errors, write_json, write_table
from ..graph.graph import Graph
from ..graph.schema import ROLES, TEST, TRAIN, VALIDATION
from ..model.model import ABOUT, Model
from ..options import Options
from ..training import checkpoints
from ..training.loop import Row
from ..training.supervision import Supervision
from .guards import REPORT_FILES, RUN_FILES, UNFINISHED
from .output import say
from .sides import Sides

_PREDICTIONS = "predictions.parquet"
_REPORT, _METRICS = REPORT_FILES


class RunFolder:
    """A checkpoint stands in it until everything else is written.

    While it holds a finished run, a new one is written to a subfolder, and moves up once whole.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.checkpoint = path, path / checkpoints.NAME
        self.writes = ProcessGroup.current().rank == 0
        self.working = path / UNFINISHED if self.writes and self._has_finished_model() else path

    def _has_finished_model(self) -> bool:
        try:
            return (self.path / ABOUT).exists() and Model.load(self.path, "cpu").finished
        except InputError:
            return True  # what cannot be read is kept as well

    def has_ended(self, graph: Graph | RemoteGraph, options: Options, *, overwrite: bool) -> bool:
        """Whether this very run has finished here. Another one is an error, unless `overwrite`."""
        if not self.writes or self.checkpoint.exists() or not (self.path / ABOUT).exists():
            return False
        try:
            model = Model.load(self.path, "cpu")
            if not model.finished:
                raise InputError(
                    f"Cannot resume: the checkpoint in {self.path} is gone. Use --overwrite."
                )
            checkpoints.check_finished_run(model, graph, options)
        except InputError:
            if overwrite:
                return False
            raise
        return True

    def train(
        self, graph: Graph | RemoteGraph, options: Options, *, resume: bool
    ) -> FairNodeClassifier:
        """Fit and save a model. After Ctrl-C or SIGTERM, the best one so far is saved."""
        model, history = FairNodeClassifier(**options.to_dict()), self.working / HISTORY
        started = False

        def record(row: Row) -> None:
            nonlocal started
            if started:
                with named_in_errors(history), history.open("a", newline="") as file:
                    csv.writer(file, lineterminator="\n").writerow(row.values())
            else:  # a resumed run's file may be ahead of its checkpoint
                write_table(history, model.history)
            started = True

        try:
            callback = record if self.writes else None
            model.fit(graph, callback=callback, progress=True, checkpoint=self.path, resume=resume)
        except (KeyboardInterrupt, SystemExit):
            if self.writes and model.__sklearn_is_fitted__():
                self._save(model)
                say(f"Stopped. The best model so far is in {self.working}; --resume goes on.")
                if self.working != self.path:
                    say(f"The finished run in {self.path} is as it was.")
            raise
        if self.writes:
            self._save(model)
        return model

    def _save(self, model: FairNodeClassifier) -> None:
        with atomic_files(self.working) as scratch:
            model.save(scratch)
            for name in (_PREDICTIONS, *REPORT_FILES):  # they would describe another model
                (self.working / name).unlink(missing_ok=True)

    def add_evidence(self, model: FairNodeClassifier, sides: Sides, *, references: bool) -> Report:
        """Without a test graph, the report is on the validation nodes, or else the others."""
        train, test, _ = sides
        held = Supervision.of(train, model.model.options).validation
        write_table(self.working / _PREDICTIONS, _predictions(model, sides, held))
        if test is None:
            side = "validation" if len(held) else "train"
            report = model.evaluate(replace(train, targets=held) if len(held) else train)
        else:
            side, report = "test", model.evaluate(test, training=train if references else None)
        write_report(self.working, report, side)
        return report

    def finish(self) -> None:
        """Put the new run in the old one's place, and then drop the checkpoint."""
        if self.working != self.path:
            written = [name for name in RUN_FILES if (self.working / name).exists()]
            move_files((self.working / name for name in written), self.path)
            for name in set(RUN_FILES).difference(written):
                (self.path / name).unlink(missing_ok=True)
            with suppress(OSError):  # it holds something of the user's
                self.working.rmdir()
        self.checkpoint.unlink(missing_ok=True)

    def saved_report(self) -> Report | None:
        """The finished run's audit. A run from DGL's servers has none."""
        if not (self.path / _METRICS).exists():
            return None
        sides = json.loads((self.path / _METRICS).read_bytes()).values()
        return next(Report(side) for side in sides if "verdict" in side)


def _predictions(model: FairNodeClassifier, sides: Sides, held: NDArray[np.int64]) -> pl.DataFrame:
    """Both sides' scores in the node table's order, with the part that each node played."""
    train, test, tested = sides
    roles = np.where(np.isin(train.target_rows, held), VALIDATION, TRAIN).astype(np.uint8)
    predictions = model.predict(train)
    if test is not None and tested is not None:
        order = np.where(tested, len(roles) + tested.cumsum(), (~tested).cumsum()) - 1
        predictions = pl.concat([predictions, model.predict(test)])[order]
        roles = np.pad(roles, (0, int(tested.sum())), constant_values=TEST)[order]
    return predictions.insert_column(1, pl.Series("split", ROLES).gather(roles))


def write_report(folder: Path, report: Report, side: str) -> None:
    """Write the page and the figures, which stand under the name of the audited `side`."""
    metrics: dict[str, Any] = {"test": dict.fromkeys(HEADLINES), side: report.to_dict()}
    with atomic_files(folder) as scratch:
        report.to_html(scratch / _REPORT)
        write_json(scratch / _METRICS, metrics)
