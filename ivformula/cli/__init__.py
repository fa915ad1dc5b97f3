"""The `ivformula` command. pandas and JAX load only when they are needed, so --help and a bad formula are quick."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence

import ivformula as iv
from ivformula.cli import fitting, indicators, power, saved
from ivformula.cli.status import INTERRUPTED, USER_ERROR

_EXAMPLE = 'ivformula fit diary.csv "NA ~ ar(1|id) + lvar(gender + neuroticism|id) + detrend(linear)" --time day'


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", iv.IVFormulaWarning)  # the report says the same
            return int(options.pop("run")(**options))
    except iv.IVFormulaError as error:
        print(f"Error: {error}", file=sys.stderr)
        return USER_ERROR
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return INTERRUPTED


def _parser() -> argparse.ArgumentParser:
    epilog = f'Example: {_EXAMPLE}. Data may be CSV, SPSS, Stata, SAS, Parquet or Excel, as in "study.xlsx#Sheet".'
    parser = argparse.ArgumentParser(prog="ivformula", description=iv.__doc__, epilog=epilog)
    parser.add_argument("--version", action="version", version=iv.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: object, purpose: str) -> argparse.ArgumentParser:
        """An option that is not given does not reach `run`, so each default is stated once, in the Python API."""
        added = commands.add_parser(name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS)
        added.set_defaults(run=run)
        return added

    fitting.add_arguments(command("fit", fitting.run, "fit a model, print its report and write its results"))
    indicators.add_arguments(
        command("indicators", indicators.run, "each person's mean, ISD, MSSD, autocorrelation and more")
    )
    power.add_arguments(command("power", power.run, "the power of a test, by simulation, for several study sizes"))
    saved.add_commands(command)
    return parser
