"""What a model or checkpoint of format version 1 means today."""

from dataclasses import replace
from typing import Any

from ..options import Options

#: Options that version 1 lacked, at the values that give its behaviour.
_ADDED = {
    "inputs": "plain",
    "erase": False,
    "intersect": True,
    "first_hop": "sampled",
    "score_stability": 0.0,
    "check_every": 1,
}
#: Its defaults, where they have changed since.
_DEFAULTS = _ADDED | {
    "batch_size": 1024,
    "feature_noise": 0.1,
    "sparsity": 0.3,
    "validation_size": 0.2,
}


def saved_options(saved: dict[str, Any]) -> dict[str, Any]:
    """The options in a file of any version, with those that it lacks filled in."""
    return _ADDED | saved


def options_to_resume(saved: dict[str, Any], given: Options) -> Options:
    """The options with which a run goes on: a default that has changed is not a changed option."""
    saved = saved_options(saved)
    if any(saved[name] != value for name, value in _ADDED.items()):
        return given  # the run did not begin under version 1
    preset = Options.resolve(method=given.method)
    kept: dict[str, Any] = {
        name: value
        for name, value in _DEFAULTS.items()
        if saved[name] == value and getattr(given, name) == getattr(preset, name)
    }
    return replace(given, **kept)
