"""The `dgl-fair` command, and how its errors reach the user."""

import atexit
import gc
import signal
import sys
from typing import Any

import click

from .. import __version__
from ..errors import InputError
from .audit import audit
from .bench import bench
from .demo import demo
from .experiments import reproduce, sweep
from .machine import doctor
from .output import plain_warnings
from .prepare import prepare
from .score import explain, predict
from .train import train


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            with plain_warnings():
                return super().invoke(context)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from error
        except KeyboardInterrupt:
            sys.exit(128 + signal.SIGINT)
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "allocate memory" not in str(error):
                raise
            raise click.ClickException(
                "Out of memory. Lower --batch-size, --fanout or --hidden, or prepare a store."
            ) from error
        finally:
            signal.signal(signal.SIGTERM, usual)


@click.group(
    cls=_Commands,
    commands=[train, predict, audit, explain, prepare, demo, sweep, reproduce, bench, doctor],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="dgl-fair")
def main() -> None:
    """Fair, stable graph neural networks at scale. Start with `dgl-fair demo`."""
    # The libraries' many objects live to the end, and searching them for cycles takes a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
