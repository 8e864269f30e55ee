import ast
import dataclasses
import re

from support import ROOT

from discerna.cli.options import OutputOptions, PredictOptions, ServeOptions
from discerna.commands.recipe import RecipeOptions
from discerna.commands.registry import COMMANDS, get_options_class
from discerna.core.messages import Option, format_flag
from discerna.io.options import ReadOptions

COMMON_CLASSES = (ReadOptions, RecipeOptions, OutputOptions, PredictOptions, ServeOptions)
FIELDS = [*dataclasses.fields(cls) for cls in (*map(get_options_class, COMMANDS), *COMMON_CLASSES)]
FLAG_PATTERN = re.compile(r"(?<![\w-])--[a-z][a-z-]+")


def test_every_flag_in_the_manual_exists():
    flags = {"--help", "--version", *(format_flag(Option(field.name)) for field in FIELDS)}
    flags |= {format_flag(Option(field.name, False)) for field in FIELDS if field.default is True}
    for path in ROOT.glob("docs/**/*.md"):
        if path.stem != "benchmarks":  # the benchmark scripts have flags too
            assert set(FLAG_PATTERN.findall(path.read_text(encoding="utf-8"))) <= flags, path


def test_messages_refer_to_existing_options_and_spell_no_flags():
    names = {field.name for field in FIELDS}
    for path in ROOT.glob("src/discerna/*/**/*.py"):
        if "workbench" in path.parts[-3:] or path.name == "messages.py":  # CSS variables, and the formatter
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            match node:
                case ast.Call(func=ast.Name("Option"), args=[ast.Constant(name), *_]):
                    assert name in names, path
                case ast.Constant(str(text)):
                    assert not FLAG_PATTERN.findall(text), path
