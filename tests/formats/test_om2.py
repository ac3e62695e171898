import gzip
import json
import zipfile

import pytest

import toolkit as tk
from tests.formats import files
from tests.formats.compiled_files import GRAPH_FILE, as_om2, compiled_model, visual_json
from tests.formats.files import as_om, write
from tests.formats.fuzzing import parsed_in_chunks
from tests.shared import SHARED, needs_shared
from toolkit.formats import limits
from toolkit.formats.ge.schema import ge

EVERY_KIND = {
    "text": 'a\\n "b"\n卷',
    "whole": 2.0,
    "count": 2,
    "flag": True,
    "texts": ["a\\b", ""],
    "flags": [True, False],
    "floats": [1.0, 0.5],
    "none": [],
    "rows": [[], [1, 2]],
    "float_rows": [[0.5]],
    "named": {"attr": "x", "inner": {"type": 3}},
    "many": [{"type": "list_int"}],
    "desc": {"tensor_desc": {"shape": [2], "dtype": "int8", "format": "ND"}},
    "types": [{"data_type": 3}],
}


def same_graph(first, second):
    return first.to_dict()["nodes"] == second.to_dict()["nodes"]


@pytest.mark.parametrize("pack", [as_om2, visual_json, lambda model: gzip.compress(as_om2(model))])
def test_a_package_holds_the_same_graph_and_plan_as_an_om(pack, tmp_path):
    model = compiled_model()
    files.write_attrs(model.graph[0].op[1].attr, EVERY_KIND | files.weight(4))
    package = tk.load(write(tmp_path, "m.om2", pack(model)))
    plain = tk.load(write(tmp_path, "m.om", as_om({0: model})))
    assert same_graph(package, plain)
    assert EVERY_KIND.items() <= package.attrs("a").items()
    assert tk.recorded(package).events[["sender", "receiver"]].values.tolist() == [["a", "b"]]
    assert tk.plan(package).options.chip == "Ascend310P3"


@needs_shared
@pytest.mark.parametrize("name", ["resnet50_build", "unet_train_events"])
def test_a_real_build_survives_the_form_of_a_package(name, tmp_path):
    dump = SHARED / f"real/ge_proto/{name}.txt"
    package = tk.load(write(tmp_path, "m.om2", as_om2(parsed_in_chunks(dump.read_text(), 2**20))))
    assert package.nodes.equals(tk.load(dump).nodes)
    assert tk.compare(tk.recorded(package), tk.recorded(tk.load(dump))).same


def test_further_models_are_named(tmp_path):
    content = as_om2(replaced={GRAPH_FILE.replace("model_0", "model_1"): visual_json(files.source_model())})
    graph = tk.load(write(tmp_path, "m.om2", content))
    assert graph.name == "g" and "skipped 1 more model" in graph.data.source.notes[0]


def with_changed_byte(content, after):
    at = content.index(after) + len(after)
    return content[:at] + b"#" + content[at + 1 :]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_om2()[:-30], "truncated or damaged"),
        (as_om2(replaced={GRAPH_FILE: None}), "no debug/ge_visual"),
        (as_om2(replaced={GRAPH_FILE: None, "data/model_0/model_meta.json": None}), "not an .om2 package"),
        (as_om2(replaced={GRAPH_FILE: b""}), "is empty"),
        (as_om2(replaced={GRAPH_FILE: "{"}), "graph_0.json: line 1"),
        (as_om2(replaced={GRAPH_FILE: "[]"}), "not GE's visual JSON"),
        (
            as_om2(replaced={GRAPH_FILE: json.dumps({"format": "ge_visual_json", "format_version": 2, "model": {}})}),
            "2",
        ),
        (as_om2(ge.ModelDef()), "holds no graph"),
        (with_changed_byte(as_om2(method=zipfile.ZIP_STORED), b'"name": "ou'), "Bad CRC"),
        (as_om2(method=zipfile.ZIP_BZIP2), "a method that GE does not use"),
    ],
    ids=range(10),
)
def test_refusals(content, message, tmp_path):
    with pytest.raises(tk.FormatError, match=rf"m\.om2: .*{message}"):
        tk.load(write(tmp_path, "m.om2", content))


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ZIP_MEMBERS", 3, "more than 3 files"),
        ("MAX_JSON_BYTES", 10**6, "larger than"),
        ("UNPACKED_BYTES_AT_ANY_RATIO", 10**6, "300 times"),
    ],
)
def test_an_archive_beyond_a_limit_is_refused(limit, value, message, tmp_path, monkeypatch):
    path = write(tmp_path, "m.om2", as_om2(replaced={GRAPH_FILE: visual_json(compiled_model()) + " " * 10**7}))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(tk.FormatError, match=message):
        tk.load(path)


def test_the_limit_for_json_does_not_count_the_weights(tmp_path, monkeypatch):
    content = as_om2(replaced={"data/constants/constant_0": bytes(10**5)}, method=zipfile.ZIP_STORED)
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 50_000)
    assert len(tk.load(write(tmp_path, "m.om2", content))) == 6


@pytest.mark.parametrize(
    "start", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"%PDF-1.7\n%\xe2\xe3", b"\xff\xd8\xff\xe0\0\x10JFIF"]
)
def test_a_binary_file_gets_no_advice_on_encodings(start, tmp_path):
    with pytest.raises(tk.FormatError, match="a binary file of another kind"):
        tk.load(write(tmp_path, "picture", start))
