"""The progress bar of a training run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .loop import Training


@contextmanager
def progress_bar(training: Training, *, shown: bool, resumed: bool) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each step."""
    if not shown:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    console, done = Console(stderr=True, highlight=False), training.progress
    if resumed:
        console.print(f"Resuming from epoch {len(done.history)} (step {done.step:,}).")
    columns = "{task.description}", BarColumn(), "{task.fields[state]}", TimeElapsedColumn()
    with Progress(*columns, console=console, refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task(f"Training {training.options.method}", total=training.total, state="")

        def update() -> None:
            step = training.progress.step
            epoch = (step - 1) // training.epoch_steps + 1
            bar.update(task, completed=step, state=f"epoch {epoch}, step {step:,}")

        yield update
        if training.finished:
            bar.update(task, total=training.progress.step)
