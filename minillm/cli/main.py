"""The `minillm` command. It lists the subcommands, and turns their errors into messages."""

import errno
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from minillm.cli import terminal
from minillm.cli.attention import attention
from minillm.cli.bench import bench
from minillm.cli.chat import chat
from minillm.cli.course import demo, hint, init, reset
from minillm.cli.doctor import doctor
from minillm.cli.generate import generate
from minillm.cli.grade import grade
from minillm.cli.inspect import inspect
from minillm.cli.install import install
from minillm.cli.notebook import ACCEPT_JUPYTER_OPTIONS, notebook
from minillm.cli.perplexity import perplexity
from minillm.cli.progress import progress
from minillm.cli.quantize import quantize
from minillm.cli.score import score
from minillm.cli.serve import serve
from minillm.course.invocation import command, spell_out_mine
from minillm.errors import MinillmError

USER_ERROR, INTERRUPTED = 2, 130

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

app.command()(generate)
app.command()(chat)
app.command()(serve)
app.command()(score)
app.command()(attention)
app.command()(inspect)
app.command()(quantize)
app.command()(perplexity)
app.command()(bench)
app.command()(doctor)
app.command()(install)
for course_command in (progress, hint, demo, notebook, reset, init, grade):
    settings = ACCEPT_JUPYTER_OPTIONS if course_command is notebook else None
    app.command(rich_help_panel="The course", context_settings=settings)(course_command)


def show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"minillm {version('minillm')}")
        raise typer.Exit


@app.callback(epilog="The course has sixteen chapters. Start with chapters/00/README.md.")
def minillm(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run a language model, or learn to build the engine that does."""


def run(arguments: list[str]) -> int:
    """Run a command, and turn whatever the user got wrong into one message."""
    commands = typer.main.get_command(app)
    try:
        with commands.make_context(command("minillm"), spell_out_mine(arguments)) as context:
            commands.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    except typer.TyperException as error:
        where = getattr(error, "ctx", None)
        see = f"{where.command_path if where else command('minillm')} --help"
        message = error.format_message()
        if "extra argument" in message:
            message += ". Put a text of several words in quotes"
            if where and any("-m" in p.opts and not p.hidden for p in where.command.params):
                message += ", and a model after -m"
        elif " " in getattr(error, "option_name", ""):
            message = "A text that begins with a dash goes last, after --"
        terminal.notice(f"{message}{'' if message.endswith(('.', '?')) else '.'} See: {see}")
        return USER_ERROR
    except MinillmError as error:
        terminal.end_line()
        terminal.notice(str(error))
        return USER_ERROR
    except MemoryError:
        terminal.end_line()
        terminal.notice("Out of memory. Use a smaller model, --quantize q8_0, or a shorter text.")
        return USER_ERROR
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status of running `arguments`, which by default are the process's own."""
    terminal.prepare_streams()
    try:
        with terminal.showing_warnings():
            status = run(list(sys.argv[1:] if arguments is None else arguments) or ["--help"])
        print(end="", flush=True)
    except SystemExit as leaving:  # rich's answer to a closed pipe
        if not terminal.is_closed_pipe(leaving.__context__):
            raise
        return 0
    except OSError as error:
        if terminal.is_closed_pipe(error):  # as after `| head`: the reader has all that it wanted
            terminal.abandon(sys.stdout)
            return 0
        if error.errno != errno.ENOSPC:
            raise
        terminal.abandon(sys.stdout)
        terminal.notice("The disk is full. Free some space, and try again.")
        return USER_ERROR
    return status
