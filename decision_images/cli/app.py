"""The `decision-images` command."""

import io
import os
import sys
from typing import Annotated

import typer

from decision_images.cli.console import Terminal
from decision_images.cli.display import calibrate, check_display
from decision_images.cli.fit import fit
from decision_images.cli.lecture import lecture
from decision_images.cli.planning import levels, plan
from decision_images.cli.results import analyse, demo
from decision_images.cli.reverse_correlation import export_pairs, reverse_correlate
from decision_images.cli.run import run
from decision_images.cli.sessions import init, part, simulate, status, withdraw
from decision_images.cli.sharing import export, export_stimuli, report
from decision_images.cli.stimuli import stimuli
from lab_common.errors import InputError
from lab_common.notices import notices_sent_to, warn

app = typer.Typer(
    help="Decision images from faces, the 2AFC experiment on them, and its analysis.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version  # slow to import

        typer.echo(f"decision-images {version('decision-images')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


# Commands import their heavy modules when they run, so that --help is quick.
for command in (
    *(demo, init, stimuli, calibrate, check_display, run, simulate, status, part, withdraw),
    *(analyse, fit, levels, plan, report, export, export_stimuli),
    *(export_pairs, reverse_correlate, lecture),
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    # NumPy's threads for linear algebra (OpenBLAS) keep the processor busy while they wait for
    # work, which costs a fifth of a short command's CPU time. This setting sends them to sleep
    # sooner.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # the default encoding may lack characters like λ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with notices_sent_to(Terminal()):
        try:
            app(arguments, prog_name="decision-images")
        except InputError as error:
            warn(str(error), kind="Error")
            sys.exit(1)
        except OSError as error:
            warn(f"{error}. Check the path, its permissions and the free disk space.", kind="Error")
            sys.exit(1)
