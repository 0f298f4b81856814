"""A trained model: what it computes, and how it is stored."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..choices import CUSTOM
from ..decision.decision import Decision
from ..decision.erasure import Eraser
from ..devices import choose_device, memory_advice
from ..encoding.encoding import Encoding
from ..errors import InputError
from ..files import PathLike, atomic, write_json
from ..graph.arrays import taken_columns, without_taken
from ..graph.graph import Graph
from ..graph.schema import Schema
from ..kernels.memory import release
from ..nn.backbones import build_network
from ..nn.custom import Backbone
from ..nn.network import Network, Output, Shape
from ..options import Options
from ..records import Record, read_record, sealed
from .inference import infer_where_it_fits
from .inputs import Surroundings, surroundings
from .migration import saved_options

FORMAT_VERSION = 2
ABOUT, _WEIGHTS = "model.json", "model.safetensors"


@dataclass(frozen=True)
class Model:
    options: Options
    schema: Schema
    encoding: Encoding
    network: Network
    decision: Decision
    #: Summaries of the training graph, which later graphs are compared with.
    profile: dict[str, Any]
    #: False where training was stopped by a signal before its end.
    finished: bool = True
    #: The gap to expect on new people. Models of format version 1 have none.
    forecast: dict[str, Any] | None = None
    #: Takes the groups' directions out of the embedding, which changes no score.
    eraser: Eraser | None = None

    def with_same_columns(self, graph: Graph) -> Graph:
        """The graph without the columns of an array that held the groups in training."""
        if taken_columns(self.schema) == taken_columns(graph.schema):
            return graph
        return without_taken(
            graph, self.schema, self.encoding.link_inputs.start - self.encoding.degree
        )

    def readable(self, graph: Graph) -> Graph:
        """The graph as the encoding takes it: with columns and groups numbered as in training."""
        graph = self.with_same_columns(graph)
        if self.encoding.groups:  # whatever its labels are
            graph = graph.aligned(replace(self.schema, classes=graph.schema.classes))
        return graph

    def surroundings(self, graph: Graph) -> Surroundings:
        return surroundings(self.readable(graph), self.encoding, self.options.fanouts)

    def outputs(self, given: Surroundings) -> Iterator[Output]:
        """Exact outputs for a graph's targets, chunk by chunk, not yet `erased`."""
        with memory_advice():
            yield from infer_where_it_fits(self.network, given.blocks, given.table)
        release()

    def erased(self, embedding: Tensor) -> Tensor:
        """The embedding as users get it."""
        return self.eraser(embedding) if self.eraser else embedding

    def logits(self, given: Surroundings) -> Tensor:
        outputs = self.outputs(given)
        return torch.cat([self.decision.logits(output.embedding[0].cpu()) for output in outputs])

    def decide(self, logits: Tensor) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Each class's probability, and the class that is chosen."""
        return logits.double().softmax(1).numpy(), self.decision.choose(logits).numpy()

    def files(self) -> tuple[Record, bytes]:
        tensors = {f"network.{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"decision.{name}": value for name, value in self.decision._asdict().items()}
        if self.eraser is not None:
            tensors |= {f"eraser.{name}": value for name, value in self.eraser._asdict().items()}
        weights = safetensors.torch.save(
            {name: value.to("cpu", copy=True).contiguous() for name, value in tensors.items()}
        )
        about = {
            "options": self.options.to_dict(),
            "schema": asdict(self.schema),
            "encoding": asdict(self.encoding),
            "shape": asdict(self.network.shape),
            "profile": self.profile,
            "finished": self.finished,
            "forecast": self.forecast,
        }
        return sealed(FORMAT_VERSION, about, weights), weights

    def save(self, folder: PathLike) -> None:
        about, weights = self.files()
        # Neither file takes its place until both are written.
        with atomic(Path(folder, _WEIGHTS)) as scratch:
            scratch.write_bytes(weights)
            write_json(Path(folder, ABOUT), about)

    @classmethod
    def load(cls, folder: PathLike, device: str, backbone: Backbone | None = None) -> "Model":
        about = read_record(Path(folder, ABOUT), FORMAT_VERSION, "model", Path(folder, _WEIGHTS))
        tensors = safetensors.torch.load(Path(folder, _WEIGHTS).read_bytes())
        given = {"device": device, "backbone": _backbone(about["options"]["backbone"], backbone)}
        options = Options(**saved_options(about["options"] | given))
        network = build_network(options.backbone, Shape(**about["shape"]), torch.Generator())
        _fill(network, tensors)
        network.eval().requires_grad_(False).to(choose_device(options.device_name))
        decision = Decision(*(tensors[f"decision.{name}"] for name in Decision._fields))
        schema, encoding = Schema(**about["schema"]), Encoding(**about["encoding"])
        state: dict[str, Any] = {
            name: about[name] for name in ("profile", "finished", "forecast") if name in about
        }
        if "eraser.mean" in tensors:
            state["eraser"] = Eraser(*(tensors[f"eraser.{name}"] for name in Eraser._fields))
        return cls(options, schema, encoding, network, decision, **state)


def _backbone(saved: str, given: Backbone | None) -> str | Backbone:
    """A model's files name a backbone of the user's own, but hold none of its code."""
    if saved.startswith(CUSTOM) and given is None:
        raise InputError(
            f"This model's backbone is your own, and its code is not saved. Open it in Python: "
            f"dgl_fair.load(folder, backbone={saved.removeprefix(CUSTOM)})."
        )
    if not saved.startswith(CUSTOM) and given is not None:
        raise InputError(f"This model has the built-in backbone {saved}. Leave backbone out.")
    return given or saved


def _fill(network: Network, tensors: dict[str, Tensor]) -> None:
    saved = {n.removeprefix("network."): t for n, t in tensors.items() if n.startswith("network.")}
    try:
        network.load_state_dict(saved)
    except RuntimeError as error:
        raise InputError(
            f"The backbone is not the one that this model was trained with. {error}"
        ) from error
