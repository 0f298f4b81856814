"""A trained model: what it computes, and how it is stored."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import __version__
from .data.encoding import Encoding
from .data.graph import Graph
from .data.schema import Schema
from .errors import InputError
from .files import PathLike, write_bytes, write_json
from .kernels.memory import release
from .nn.backbones import build_network
from .nn.decision import Decision
from .nn.inference import infer
from .nn.layer import Table
from .nn.network import Network, Output, Shape
from .sampling.neighbors import exact_blocks
from .training.inputs import choose_device, encoded, structure
from .training.options import Options

FORMAT_VERSION = 1
_ABOUT, _WEIGHTS = "model.json", "model.safetensors"


@dataclass(frozen=True)
class Model:
    options: Options
    schema: Schema
    encoding: Encoding
    network: Network
    decision: Decision
    #: Summaries of the training graph, which later graphs are compared with.
    profile: dict[str, Any]

    def outputs(self, graph: Graph, table: Table | None = None) -> Iterator[Output]:
        """Exact outputs for the graph's targets, chunk by chunk. `table` replaces its features."""
        table = table or encoded(graph.aligned(self.schema), self.encoding)
        targets = None if graph.targets is None else torch.from_numpy(graph.targets)
        blocks = exact_blocks(structure(graph), targets, self.options.layers)
        yield from infer(self.network, blocks, table)
        release()

    def logits(self, graph: Graph, table: Table | None = None) -> Tensor:
        outputs = self.outputs(graph, table)
        return torch.cat([self.decision.logits(output.embedding[0].cpu()) for output in outputs])

    def decide(self, logits: Tensor) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """Each class's probability, and the class that is chosen."""
        return logits.double().softmax(1).numpy(), self.decision.choose(logits).numpy()

    def files(self) -> tuple[dict[str, Any], bytes]:
        tensors = {f"network.{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"decision.{name}": value for name, value in self.decision._asdict().items()}
        weights = safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()})
        options = {option.name: getattr(self.options, option.name) for option in fields(Options)}
        if not isinstance(options["sampler"], str):
            options["sampler"] = "dgl"
        about = {
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "options": options,
            "schema": asdict(self.schema),
            "encoding": asdict(self.encoding),
            "shape": asdict(self.network.shape),
            "profile": self.profile,
        }
        return about | {"sha256": _digest(about, weights)}, weights

    def save(self, folder: PathLike) -> None:
        about, weights = self.files()
        write_bytes(Path(folder, _WEIGHTS), weights)
        write_json(Path(folder, _ABOUT), about)

    @classmethod
    def load(cls, folder: PathLike, device: str) -> "Model":
        about, tensors = _read(Path(folder))
        options = Options(**about["options"] | {"device": device})
        with torch.random.fork_rng(devices=[]):
            network = build_network(options.backbone, Shape(**about["shape"]))
        network.load_state_dict({name: tensors[f"network.{name}"] for name in network.state_dict()})
        network.eval().requires_grad_(False).to(choose_device(device))
        decision = Decision(*(tensors[f"decision.{name}"] for name in Decision._fields))
        schema, encoding = Schema(**about["schema"]), Encoding(**about["encoding"])
        return cls(options, schema, encoding, network, decision, about["profile"])


def _digest(about: dict[str, Any], weights: bytes) -> str:
    return hashlib.sha256(json.dumps(about, sort_keys=True).encode() + weights).hexdigest()


def _read(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        about, weights = (
            json.loads((folder / _ABOUT).read_bytes()),
            (folder / _WEIGHTS).read_bytes(),
        )
        newer, digest = about["format_version"] > FORMAT_VERSION, about.pop("sha256")
    except OSError as error:
        raise InputError(f"{folder} holds no model: {error.filename}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / _ABOUT} is damaged. Restore it, or train again.") from error
    if newer:
        raise InputError(
            f"The model in {folder} has format version {about['format_version']}, and this "
            f"dgl-fair reads up to {FORMAT_VERSION}. Upgrade dgl-fair."
        )
    if digest != _digest(about, weights):
        raise InputError(
            f"{_ABOUT} or {_WEIGHTS} in {folder} was altered or cut short: the checksum differs. "
            "Restore them, or train again."
        )
    return about, safetensors.torch.load(weights)
