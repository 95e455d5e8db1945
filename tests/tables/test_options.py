import click
import pytest
from click.testing import CliRunner

from dkde_node._cli.reading import reading_options
from dkde_node._sources.tables.options import ReadOptions


@click.command()
@reading_options
def command(reading):
    return reading


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ([], {}),
        (["--columns", 'a, "b,c",3'], {"columns": ("a", "b,c", "3")}),
        (["--missing", "-200", "--missing", "off"], {"missing": ("-200", "off")}),
        (["--delimiter", "tab", "--no-header"], {"delimiter": "\t", "header": False}),
    ],
)
def test_flags_become_read_options(arguments, options):
    assert command(arguments, standalone_mode=False) == ReadOptions(**options)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--columns", "a,,b"],
        ["--delimiter", "ab"],
        ["--decimal", ";"],
        ["--decimal", ",", "--thousands", ","],
        ["--skip-rows", "-1"],
        ["--encoding", "hex"],
    ],
)
def test_a_wrong_flag_is_a_usage_error_that_names_it(arguments):
    result = CliRunner().invoke(command, arguments)
    assert result.exit_code == 2
    assert arguments[0] in result.output
