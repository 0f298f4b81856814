"""A run's whole state in one file, written as it goes."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch

from ..distributed.ranks import ProcessGroup
from ..errors import InputError
from ..files import PathLike, write_bytes
from ..graph.splits import People
from ..model.migration import options_to_resume, saved_options
from ..model.model import Model
from ..options import Options
from ..records import Record, sealed, unsealed
from .loop import Progress, Training
from .selection import Selection
from .supervision import Supervision

FORMAT_VERSION = 2
NAME = "checkpoint.safetensors"
_MOST_TIME = 0.02  # the fraction of a run that may go into writing checkpoints
_MID_EPOCH = 10.0  # seconds between checkpoints within a long epoch


class Saved(NamedTuple):
    about: Record
    tensors: dict[str, torch.Tensor]


class Checkpoints:
    def __init__(self, folder: PathLike, training: Training) -> None:
        self.path, self.training = Path(folder, NAME), training
        self._due = 0.0

    def after_step(self, *, epoch_ended: bool) -> None:
        """Save where that is cheap: when an epoch ends, or now and then within a long one."""
        if time.perf_counter() >= self._due + (0 if epoch_ended else _MID_EPOCH):
            self.save()

    def save(self) -> None:
        training, start = self.training, time.perf_counter()
        if training.processes.rank > 0:
            return
        tensors = {name: tensor.to("cpu", copy=True) for name, tensor in training.state().items()}
        about = {"progress": asdict(training.progress), "selection": asdict(training.selection)}
        about = sealed(FORMAT_VERSION, about | {"run": identity(training)}, _payload(tensors))
        tensors["about"] = torch.frombuffer(
            bytearray(json.dumps(about).encode()), dtype=torch.uint8
        )
        write_bytes(self.path, safetensors.torch.save(tensors))
        self._due = start + (time.perf_counter() - start) / _MOST_TIME

    def restore(self, saved: Saved) -> None:
        """Go on from a checkpoint of this very run."""
        training = self.training
        check_same_run(saved.about["run"], identity(training))
        for name, tensor in training.state().items():
            then = saved.tensors.get(name, tensor)  # format version 1 lacks a few
            if then.shape != tensor.shape and training.options.has_own_backbone:
                raise InputError("Cannot resume: the backbone's layers have changed. Train anew.")
            tensor.copy_(then)
        training.progress = Progress(**saved.about["progress"])
        checked = {"checked_step": training.progress.step}  # which format version 1 lacks too
        training.selection = Selection(**checked | saved.about["selection"])


def read_checkpoint(folder: PathLike, processes: ProcessGroup) -> Saved | None:
    """The checkpoint in a folder, if there is one yet. Only the first rank need have it."""
    path = Path(folder, NAME)
    found = processes.rank == 0 and path.exists()
    content = processes.gather(path.read_bytes() if found else None)[0]
    if content is None:
        return None
    try:
        tensors = safetensors.torch.load(content)
        text = tensors.pop("about").numpy().tobytes()
    except (safetensors.SafetensorError, KeyError) as error:
        raise InputError(
            f"The checkpoint {path} is damaged. Train again with --overwrite."
        ) from error
    return Saved(unsealed(text, FORMAT_VERSION, f"checkpoint {path}", _payload(tensors)), tensors)


def identity(training: Training) -> dict[str, Any]:
    """What must stay the same for a run to be the same run."""
    run = run_identity(training.options, training.problem.profile)
    return run | {"the number of processes": training.processes.size}


def run_identity(options: Options, profile: dict[str, Any]) -> dict[str, Any]:
    """The options that change the model, and hashes of the training graph and of its split."""
    run = options.to_dict() | {"data": profile["sha256"], "split": profile.get("split_sha256")}
    return {name: value for name, value in run.items() if name not in ("device", "cuda_graph")}


def check_finished_run(model: Model, graph: People, options: Options) -> None:
    """Refuse to resume unless this graph and these options are the ones that made `model`."""
    options = options_to_resume(model.options.to_dict(), options)
    split = Supervision.of(graph, options).digest
    now = run_identity(options, {"sha256": graph.digest, "split_sha256": split})
    check_same_run(run_identity(model.options, model.profile), now)


def check_same_run(then: dict[str, Any], now: dict[str, Any]) -> None:
    then = saved_options(then)
    if then.get("split") is None:  # format version 1 kept no hash of it
        then = then | {"split": now["split"]}
    if changed := [name for name in then if then[name] != now[name]]:
        name = changed[0]
        cause = {
            "data": "the data, or how it is read or split, has changed",
            "split": "the split into training and validation nodes has changed",
        }.get(name, f"{name} was {then[name]} and is now {now[name]}")
        raise InputError(f"Cannot resume: {cause}. Repeat the first command, or use --overwrite.")


def _payload(tensors: dict[str, torch.Tensor]) -> bytes:
    return b"".join(tensors[name].numpy().tobytes() for name in sorted(tensors))
