"""The reader of protobuf text."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from google.protobuf import text_format

import toolkit as tk
from tests.formats.fuzzing import EVERY_CONSTRUCT, parsed_in_chunks
from toolkit.formats.ge.schema import WEIGHTS, ge
from toolkit.formats.prototext import reader


@pytest.mark.parametrize("size", [1, 2, 3, 11, 10_000])
def test_chunks_may_end_anywhere(size):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        expected = text_format.Parse(EVERY_CONSTRUCT + 'attr { key: "中文" }', ge.ModelDef(), allow_unknown_field=True)
    assert parsed_in_chunks(EVERY_CONSTRUCT + 'attr { key: "中文" }', size) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graph {\n op {", "line 2: the text ends in the middle"),
        ('graph {\n name: "ab', "line 2: a string is not closed"),
        ('name: "a"\n\nname: "b"', "line 3: 'name' is given twice"),
        ("attr { value { i: 0 b: true } }", "'b' is given twice"),
        ("version: 4294967296", "expected an integer in range for 'version'"),
        ("unknown: 0x10000000000000000", "expected a value"),
        ("version: -1", "expected an integer in range"),
        ("graph { op { output_desc { dtype: DT_NEW } } }", "expected a known value for 'dtype', found 'DT_NEW'"),
        ("attr { value { f: 1.2.3 } }", "expected a number for 'f'"),
        ('name "a"', "expected ':'"),
        ("name: 3", "expected a string for 'name'"),
        (r'name: "\400"', "invalid escape"),
        (r'name: "\377"', "not UTF-8"),
        ("graph { } }", "expected a field name"),
        ("a { " * 200, "nested more than 90 deep"),
        ("a: " + "9" * 50_000, "longer than 10,000"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_give_the_line_and_the_cause(text, message):
    with pytest.raises(tk.FormatError, match=message):
        parsed_in_chunks(text, 20_000)


def test_a_weight_is_dropped_as_it_streams_by():
    chunks = [b'attr { value { t { data: "', *[rb"\001ab" * 20_000] * 50, b'" } } }']
    assert len(reader.to_wire("text", chunks, ge.ModelDef.DESCRIPTOR, {WEIGHTS: 0}).data) < 100


def test_too_many_nodes_stop_the_reader_early(monkeypatch):
    monkeypatch.setattr(reader, "MAX_NODES", 100)
    chunks = iter([b"graph {", *[b"op {}" * 200] * 5])
    with pytest.raises(tk.FormatError, match="more than 100 nodes"):
        reader.to_wire("text", chunks, ge.ModelDef.DESCRIPTOR)
    assert len(list(chunks)) == 2  # the second is refused, with two more read ahead


@pytest.mark.skipif(sys.platform != "linux", reason="sets a memory cap")
@pytest.mark.parametrize(("switch", "count"), [("NUMBA_BOUNDSCHECK", 1500), ("NUMBA_DISABLE_JIT", 60)])
def test_a_share_of_the_fuzzing(switch, count, tmp_path):
    environment = os.environ | {switch: "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.formats.fuzzing", str(count)]
    root = Path(__file__).parents[2]
    run = subprocess.run(command, env=environment, cwd=root, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-2000:]
