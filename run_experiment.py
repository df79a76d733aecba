"""Launch a session (`python run_experiment.py`), and assemble the `decision-images` command."""

import io
import sys

import typer

from analysis.commands import analyse, demo, export, report, status
from analysis.fit_command import fit
from analysis.planning.commands import levels, plan
from experiment.commands import init, run, simulate, stimuli
from experiment.display.commands import calibrate, check_display
from stimuli.common.console import warn
from stimuli.common.errors import InputError

app = typer.Typer(
    help="Decision images from faces, the 2AFC experiment on them, and its analysis.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)

# Commands import their heavy modules when they run, so that --help is quick.
for command in (
    *(demo, init, stimuli, calibrate, check_display, run, simulate, status),
    *(analyse, fit, levels, plan, report, export),
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every code page has λ, or a user's text
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="decision-images")
    except InputError as error:
        warn(str(error), kind="Error")
        sys.exit(1)
    except OSError as error:
        warn(f"{error}. Check the path, its permissions and the free disk space.", kind="Error")
        sys.exit(1)


if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
