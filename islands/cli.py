"""The `islands` command. Each action imports what it needs, so that help and mistakes come quickly."""

import argparse
import gc
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from islands import __version__

from .credentials import redact_message
from .operators.runtime.errors import InputError, IslandsError, suggestion

# Each action's arguments, what it does, and the settings that it takes.
ACTIONS = {
    "resume": (
        "DIR [KEY=VALUE ...]",
        "continue or extend a run or a sweep",
        "stop, cluster, tracking or checkpoint settings, such as stop.seconds=60",
    ),
    "compare": ("DIR_OR_EXPERIMENT", "tables, tests and figures over seeds", "tracking.uri=URI, or tracking=none"),
    "ui": ("[DIR]", "open the curves in MLflow", "tracking.uri=URI, tracking.experiment=NAME"),
    "upload": ("DIR", "send MLflow whatever it lacks", "tracking.uri=URI, tracking.experiment=NAME"),
    "keys": ("[TEXT]", "list the keys, with their meanings and defaults", None),
    "draw": ("DIR", "draw the pictures that a sweep left out", None),
}
# What may follow these options. The first is meant if nothing does.
TOPICS = {
    "--cfg": ("job", "hydra", "all"),
    "--info": ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath"),
}
USAGE = """\
Optimise with CMA-ES, local searches, genetic algorithms, annealing and tempering on islands.

  islands [KEY=VALUE ...]             one run; with no settings, a generated TSP
  islands -m KEY=A,B,C ...            a sweep over every combination
""" + "".join(f"  islands {f'{name} {arguments}':<28}{purpose}\n" for name, (arguments, purpose, _) in ACTIONS.items())
SETTINGS = """\
settings:
  problem=tsp|image|features|function|onemax|maxcut|qubo|custom   problem.path=FILE
  algorithm=portfolio|cmaes|local|surrogate|ga|annealing|tempering|hybrid
  islands=N  parallel=N|all  seed=N
  stop.seconds=  stop.evaluations=  stop.epochs=  stop.target=  stop.gap=
  cluster=local|remote|slurm|inline    tracking=mlflow|none    output=DIR

examples:
  islands problem=tsp problem.path=berlin52.tsp algorithm=tempering islands=16
  islands problem=custom problem.source=my.py:cost stop.evaluations=5000
  islands -m algorithm=ga,annealing,tempering seed=1,2,3 output=study

`islands --cfg [KEY=VALUE ...]` shows every setting that a run would use, and `islands keys` explains them.
"""


def _parser(command: str) -> argparse.ArgumentParser:
    if not command:
        parser = argparse.ArgumentParser(
            "islands", argparse.SUPPRESS, USAGE, SETTINGS, formatter_class=argparse.RawTextHelpFormatter
        )
        parser.add_argument("-m", "--multirun", action="store_true", help="run a sweep")
        parser.add_argument("-c", "--cfg", choices=TOPICS["--cfg"], help="print the resolved config, and run nothing")
        parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, print only this section")
        parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # --cfg always does
        parser.add_argument("-i", "--info", choices=TOPICS["--info"], metavar="TOPIC", help="how it was composed")
        parser.add_argument("-sc", "--shell-completion", action="store_true", help='eval "$(islands -sc install=bash)"')
        parser.add_argument(
            "-cd", "--config-dir", "-cp", "--config-path", metavar="DIR", help="a folder of your own Hydra configs"
        )
        parser.add_argument("-cn", "--config-name", metavar="NAME", default="config", help="the primary config")
        parser.add_argument("--version", action="version", version=f"islands {__version__}")
    else:
        parser = argparse.ArgumentParser(f"islands {command}", description=ACTIONS[command][1])
    if command in ("resume", "upload", "draw"):
        parser.add_argument("folder", type=Path, help="a run's or a sweep's folder")
    if command == "keys":
        parser.add_argument("text", nargs="?", default="", help="only the keys that mention this, such as cmaes")
    if command == "compare":
        parser.add_argument("source", help="a folder of runs, such as a sweep's, or an MLflow experiment's name")
        parser.add_argument("--target", type=float, help="the value that counts as success")
        parser.add_argument(
            "--gap", type=float, help="or: this relative gap to the optimum, else to the best value seen"
        )
        parser.add_argument("--output", type=Path, help="where the tables and figures go")
    if command == "ui":
        parser.add_argument("folder", nargs="?", help="a sweep's or a run's folder; by default, the latest work")
        parser.add_argument("--port", type=int, help="by default 5000, or any free one")
    if settings := ACTIONS[command][2] if command else argparse.SUPPRESS:
        parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=settings)
    return parser


def _with_topics(words: list[str]) -> list[str]:
    """So that a setting after --cfg is not taken for its topic."""
    if words[:1] == ["-sc"]:  # a shell adds the words that are being completed
        return words[:2]
    whole = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        topics = TOPICS.get({"-c": "--cfg", "-i": "--info"}.get(word, word), ())
        whole += [word, topics[0]] if topics and following not in topics else [word]
    return whole


def _refuse_stray_words(command: str, words: list[str], unknown: list[str]) -> None:
    if unknown:
        option = unknown[0].partition("=")[0]
        if command or not option.startswith("--"):
            program = f"islands {command}".strip()
            raise InputError(f"{option} is not an option of {program}. See {program} --help.")
        raise InputError(f"{option} is not an option. Settings have no dashes: write {option[2:]}=VALUE.")
    if not command and words and words[0].isalpha() and not Path(words[0]).is_file():
        if words[0] == "run":
            raise InputError("There is no action 'run'. A run takes settings alone, such as problem=tsp.")
        raise InputError(f"There is no action '{words[0]}'. {suggestion(words[0], ACTIONS)}")


def entry() -> int:
    """The program's entry. Imports make objects by the million and no garbage, so the collector is told to rest."""
    gc.set_threshold(200_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    started, words = time.time(), list(sys.argv[1:] if argv is None else argv)
    typed, command = list(words), words.pop(0) if words and words[0] in ACTIONS else ""
    options, unknown = _parser(command).parse_known_intermixed_args(words := _with_topics(words))
    options.started, options.words = started, typed
    try:
        _refuse_stray_words(command, words, unknown)
        from islands import commands

        return getattr(commands, command or "start")(options)
    except IslandsError as error:
        from .display import printable

        print(f"islands: {printable(redact_message(str(error)))}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
