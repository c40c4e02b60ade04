"""From dataclasses of settings to flags, and from the words of a command back to dataclasses."""

import argparse
from collections.abc import Sequence
from dataclasses import Field, fields
from inspect import get_annotations
from pkgutil import resolve_name
from typing import Any, NoReturn

from mpiclust.cli.catalog import COMMANDS, Command
from mpiclust.cli.config import Config, flags_of
from mpiclust.errors import InputError
from mpiclust.version import __version__

TASK_FARM = "--task-farm"
_SECTIONS = {
    "input": ("ReadParams",),
    "output": ("OutputParams",),
    "coreset methods": ("CoresetParams",),
    "one pass": ("StreamParams", "EmitParams"),
    "the run": ("ThreadParams", "RunParams"),
}
"""Headings of `--help`, and the classes that declare their flags."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def parse(words: Sequence[str]) -> tuple[Command, list[Any]]:
    """The command, and an instance of each of its groups of settings."""
    name, flags, config = _overview().parse_args(words[:1]).command, words[1:], None
    if name == "run":
        config, flags = Config(_run_parser().parse_args(flags[:1]).config), flags[1:]
        name = config.command(COMMANDS)
    command = COMMANDS[name]
    groups = [resolve_name(group) for group in command.groups]
    settings = [
        setting
        for group in groups
        for setting in sorted(fields(group), key=lambda setting: bool(setting.kw_only))
        if "option" in setting.metadata
    ]
    description = groups[0].__doc__
    parser = _Parser(
        prog=f"mpiclust {name}", description=description, epilog=command.epilog, allow_abbrev=False
    )
    from_file = {} if config is None else config.values_for(settings)
    sections = {title: parser.add_argument_group(title) for title in _SECTIONS}
    for setting in settings:
        _add_argument(sections.get(_section_of(setting, groups), parser), setting, from_file)
    sections["the run"].add_argument(
        TASK_FARM, action="store_true", help="under a launcher, make each process a separate run"
    )
    given = vars(parser.parse_intermixed_args(flags))
    return command, [
        group(**{f.name: given[f.name] for f in fields(group) if f.name in given})
        for group in groups
    ]


def _run_parser() -> _Parser:
    parser = _Parser(
        prog="mpiclust run",
        usage="%(prog)s CONFIG.toml [FLAG ...]",
        description='Run the command that a file names, as in command = "kmeans". Its other keys '
        "are that command's flags without the dashes, and `inputs`. Flags override the file.",
    )
    parser.add_argument("config", metavar="CONFIG.toml", help="the command and its settings")
    return parser


def _overview() -> _Parser:
    parser = _Parser(
        prog="mpiclust",
        description="Center-based clustering, alone or under mpirun or srun.",
        epilog="mpiclust COMMAND --help lists the flags of a command.",
    )
    parser.add_argument("--version", action="version", version=f"mpiclust {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.help)
    commands.add_parser("run", help="any of these, from a TOML file")
    return parser


def _section_of(setting: Field[Any], groups: list[type]) -> str:
    owners = {
        owner.__name__
        for group in groups
        for owner in group.__mro__
        if setting.name in get_annotations(owner)
    }
    return next((title for title, names in _SECTIONS.items() if owners & {*names}), "")


def _add_argument(parser: Any, setting: Field[Any], from_file: dict[str, Any]) -> None:
    option, flags = setting.metadata["option"], flags_of(setting)
    default = None if option.python_only_default else setting.default
    default = from_file.get(setting.name, default)
    shown = "" if default in (None, ()) or default is False else f" (default: {default})"
    keywords = {"default": default, "help": (option.help + shown).replace("%", "%%")}
    if flags[0].startswith("-"):
        keywords["dest"] = setting.name
    if option.parse is bool:
        keywords["action"] = argparse.BooleanOptionalAction if default else "store_true"
    else:
        keywords |= {"type": option.parse, "metavar": option.metavar, "nargs": option.nargs}
    if setting.name in from_file and "dest" not in keywords:
        keywords["nargs"] = "*" if option.nargs in ("+", "*") else "?"
    parser.add_argument(*flags, **keywords)
