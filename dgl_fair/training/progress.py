"""The progress bar of a training run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .loop import Training


@contextmanager
def progress_bar(training: Training, title: str, *, shown: bool) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each step."""
    if not shown:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), "{task.fields[state]}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(f"Training {title}", total=training.total, state="")

        def advance() -> None:
            epoch = (training.step - 1) // training.epoch_steps + 1
            bar.update(
                task, completed=training.step, state=f"epoch {epoch}, step {training.step:,}"
            )

        yield advance
        bar.update(task, total=training.step)
