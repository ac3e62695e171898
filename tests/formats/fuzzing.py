"""Mutated files for every reader, and mutated text for the comparison with protobuf's own parser.

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=/tmp/checked python -m tests.formats.fuzzing COUNT [FIRST_SEED]

runs COUNT of each kind under a memory and a time cap. The separate cache keeps kernels without bounds checks out.
"""

import faulthandler
import gzip
import json
import pickle
import random
import re
import resource
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path

from google.protobuf import text_format

import toolkit as tk
from tests.formats import compiled_files, files
from toolkit.formats.ge.om.compiled import flow_model_of
from toolkit.formats.ge.schema import ge
from toolkit.formats.prototext.reader import to_wire
from toolkit.views.catalogue.flow import FLOW_VIEWS
from toolkit.views.text.info_text import info_lines

MEMORY_CAP, SECONDS_CAP = 4 * 2**30, 60

EVERY_CONSTRUCT = r"""
# a comment with { and "
name: 'm' "o" "del"  version: 0x10, custom_version: "\344\270\255\x41\u00e9\U0001F600\n\t\\\"\q";
graph: < name: "g" input: ["a", 'b'] op [{name: "a" id: -9223372036854775808 stream_id: 017}, {has_out_attr: t}]
  op { is_input_const: [true, False, 1, f] input_i: [] output_i: [+1, 1_0, 123456789012345678, 9223372036854775807]
    attr { key: "f" value { list { f: [1, -2.5e-3f, .5, inf, -Infinity, 3.5e38] val_type: 3 } } }
    attr: [{ key: "t" value { t { desc { dtype: DT_INT32 shape { dim: 2 dim: -1 } } data: "\001\377\0" } } }]
    output_desc { dtype: 77 size: 0 size: 5 attr_groups { attr_group_def { shape_env_attr_group {
      value_to_symbol { key: -4 value { symbols: "s0" } } unique_sym_id: 18446744073709551615
      replacements { key: "r" value { rank: -2147483648 } } } } } }
    future: 1 later { a: [1, 2.5, x, "s" "t"] b { c: d } d < e: -inf > } 12: "by number"
  } >
"""
_WORDS = [
    *(b"{", b"}", b"<", b">", b"[", b"]", b":", b",", b";", b'"', b"'", b"\\", b"#", b"\n", b"\r\n", b" ", b"-", b"."),
    *(b"0", b"-1", b"1e400", b"nan", b"0x", b"08", b"4294967296", b"2147483648", b"9223372036854775808", b"9" * 30),
    *(b"null", b"true", b"[]", b"{}", b'""', b"N/A", b"\\x", b"\\400", b"\\ud800", b"\\377", b"op", b"i: 1", b"s"),
    *(b"\0", b"\xff\xff\xff\xff\x0f", b"\xff" * 8, b"\xef\xbb\xbf"),
]
_DEPLOY = {
    "dynamic_schedule_enable": True,
    "keep_logic_device_order": False,
    "deploy_info": [{"flow_node_name": "b", "logic_device_id": "0:0:1"}],
    "batch_deploy_info": [
        {
            "flow_node_list": ["a"],
            "logic_device_list": "0:0:0~1:0",
            "redundant_logic_device_list": "0:0:2:0",
            "invoke_list": [{"invoke_name": "k", "logic_device_list": "0:1:0,0:1:1"}],
        }
    ],
}
_TOKEN = re.compile(rb'"[^"\n]*"|[\w.+-]+')
# text_format takes letters of any script for names and re-reads what an escape produced; neither is in the language.
_ITS_QUIRKS = re.compile(r"\\N|\\u005[cC]|\\U0000005[cC]|[^\x00-\x7f]|\[\s*[A-Za-z_][\w.+\-/\s]*\]\s*[:{<]")


def mutated(rng, content):
    data = bytearray(content)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice((0, 1, 1, 4, 40))
        token = _TOKEN.search(bytes(data), start)
        match rng.randrange(8):
            case 0:
                data[start : start + 1] = bytes([rng.randrange(256)])
            case 1:
                data[start : start + 1] = bytes([rng.randrange(128)])
            case 2:
                del data[start : stop if rng.random() < 0.8 else None]
            case 3:
                data[start:stop] = rng.choice(_WORDS)
            case 4:
                source = rng.randrange(len(data) + 1)
                data[start:start] = data[source : source + rng.choice((3, 20, 200))]
            case 5 if token:
                data[slice(*token.span())] = rng.choice(_WORDS)
            case _ if token:
                data[slice(*token.span())] = rng.choice(_TOKEN.findall(content) or _WORDS)
    return bytes(data)


@cache
def samples():
    """By file name; a profile's name starts with `profile`."""
    source, built = files.source_model(5000), files.built_model()
    nested = files.model(
        files.graph(
            "root", files.op("call", "PartitionedCall", subgraph_name=["g"]), attrs={"_graph_unknown_flag": True}
        ),
        built.graph[0],
    )
    part = {0: files.compress(files.built_model()), 1: b"weights", 2: files.built_tasks()}
    found = {
        "dump.txt": files.as_text(nested),
        "dump.gz": gzip.compress(files.as_text(built).encode(), mtime=0),
        "dump.pbtxt": files.as_ge_onnx(nested),
        "small.air": files.source_model().SerializeToString(deterministic=True),
        "weights.air": source.SerializeToString(deterministic=True),
        "wide.om": files.as_om({0: nested}, part),
        "narrow.om": files.as_om(part, wide=False),
        "flow.om": compiled_files.flow_om(compiled_files.submodel("net", om_data=files.as_om(part))),
        "package.om2": compiled_files.as_om2(),
        "stored.om2": compiled_files.as_om2(method=zipfile.ZIP_STORED),
        "visual.json": compiled_files.visual_json(compiled_files.compiled_model()),
        "deploy.json": json.dumps(_DEPLOY),
        "atc.json": files.as_atc_json(built),
        "torchair.txt": files.as_text(files.source_model().graph[0]),
        "torchair.pbtxt": files.as_torchair_pbtxt(files.source_model().graph[0]),
        "model.onnx": files.onnx_model().SerializeToString(),
        "graph.json": '{"name": "g", "nodes": [{"name": "x", "type": "Data", "outputs": [{"shape": [-1, 2]}]}, '
        '{"name": "y", "type": "If", "inputs": ["x:0", "^x"], "attrs": {"a": [1], "b": {"bytes": "AA=="}}, '
        '"cost": {"us": 1}, "stream": 0, "subgraphs": [{"name": "b", "nodes": [{"name": "z", "type": "Data"}]}]}]}',
        "profile.csv": files.OP_SUMMARY,
        "profile_semicolons.csv": files.OP_SUMMARY.replace(",", ";").replace(".", ","),
        "profile_steps.csv": files.STEP_TRACE,
        "profile.json": files.TRACE,
    }
    return {name: content.encode() if isinstance(content, str) else content for name, content in found.items()}


@cache
def _data_flow_graph():
    flow = tk.dataflow
    net = tk.Graph.from_dict({"name": "net", "nodes": [{"name": "x", "type": "Data"}]})
    code = {"built_in_flow_func": True, "input_num": 1, "output_num": 1, "func_list": [{"func_name": "F"}]}
    builder = flow.Builder("pipe")
    first = builder.node("a", builder.input("x"), flow.function("f", code, invokes={"k": flow.graph("net", net)}))
    return builder.build(builder.node("b", first, flow.function("g", code)))


def _check_info(path):
    """It may raise only where it cannot tell the format, and must never name the folder."""
    try:
        info = tk.info(path)
        told = json.dumps(info) + "".join(info_lines(info))
    except tk.ToolkitError as error:
        told = str(error)
    assert path.parent.name not in told, f"info names the folder: {told}"


def load_mutant(seed, folder):
    """Load a mutated file and use the result. Anything but a ToolkitError is a fault."""
    rng = random.Random(seed)
    name, content = rng.choice(list(samples().items()))
    path = files.write(folder, name, mutated(rng, content))
    try:
        if name.startswith("profile"):
            profile = tk.load_profile(path)
            repr((profile, len(profile.ops), len(profile.rows), len(profile.steps), len(profile.reduces)))
        elif name.startswith("deploy"):
            flow = tk.dataflow.compile(_data_flow_graph(), deploy=path)
            repr((flow.deployment, flow.devices, flow.notes))
        else:
            _check_info(path)
            graph = tk.Graph(pickle.loads(pickle.dumps(tk.load(path).data)))
            if flow_model := flow_model_of(graph.data):
                repr([view.table(flow_model) for view in FLOW_VIEWS])
            graph.save(folder / "saved.json")
            graph.save(folder / "saved.air")
    except tk.ToolkitError as error:
        assert str(folder) in str(error), f"the message does not name the file: {error}"
        return "refused"
    return "loaded"


def parsed_in_chunks(text, size):
    data = text.encode()
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    return ge.ModelDef.FromString(to_wire("text", chunks, ge.ModelDef.DESCRIPTOR).data)


@cache
def skips_every_list():
    """Older releases of text_format cannot step over some lists in unknown fields."""
    try:
        text_format.Parse("a: [] b: [{}]", ge.ModelDef(), allow_unknown_field=True)
    except text_format.ParseError:
        return False
    return True


def compare_mutant(seed, folder=None):
    """Both parsers must refuse a mutated text, or give the same message."""
    if not skips_every_list():
        return "not compared"
    rng = random.Random(seed)
    content = EVERY_CONSTRUCT.encode() if seed % 4 else samples()["dump.txt"]
    while _ITS_QUIRKS.search(text := mutated(rng, content).decode("latin-1")):
        pass
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            expected = text_format.Parse(text, ge.ModelDef(), allow_unknown_field=True)
    except (text_format.ParseError, ValueError):
        expected = None
    try:
        found = parsed_in_chunks(text, rng.choice((7, 61, 10_000, 10_000)))
    except tk.FormatError:
        found = None
    assert str(found) == str(expected), f"{'only we' if expected is None else 'they'} accept:\n{text}"
    return "invalid" if found is None else "equal"


def main(count, first_seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first_seed, first_seed + count):
            for check in (load_mutant, compare_mutant):
                faulthandler.dump_traceback_later(SECONDS_CAP, exit=True)
                try:
                    outcomes[check(seed, Path(folder))] += 1
                except Exception:
                    outcomes["faults"] += 1
                    print(f"{check.__name__}({seed})", traceback.format_exc(-3), flush=True)
    faulthandler.cancel_dump_traceback_later()
    print(dict(sorted(outcomes.items())))
    return bool(outcomes["faults"])


if __name__ == "__main__":
    faulthandler.enable()
    sys.exit(main(*map(int, sys.argv[1:])))
