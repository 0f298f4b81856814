from click.testing import CliRunner

from dgl_fair.cli.main import main
from dgl_fair.cli.output import BREACH


def train(*arguments):
    """Run `train` to its end, where the test is not about whether so brief a run is in breach."""
    result = CliRunner().invoke(main, ["train", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code in (0, BREACH), result.output
    return result
