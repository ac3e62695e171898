"""Loading and saving large graphs, and the text reader against protobuf's own two parsers."""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import descriptor_pb2, text_format

import toolkit as tk
from benchmarks import shapes
from benchmarks.measure import Figure, best_seconds, in_new_process, peak_megabytes, python_seconds
from tests.formats import files
from tests.shared import SHARED
from toolkit.formats.ge.attr_values import write_attrs
from toolkit.formats.ge.schema import ge

NODES = 100_000
NCF = SHARED / "real/ge_onnx/ncf_train_hccl_original.tar.gz"
REAL_DUMP = SHARED / "real/ge_proto/resnet50_build.txt"


def operator_template() -> str:
    """Ten kilobytes of text. As in a real dump, most attributes recur and some are the operator's own."""
    attrs = {f"_flag_{index}": index % 2 == 0 for index in range(30)}
    attrs |= {f"_count_{index}": 37 * index for index in range(24)}
    attrs |= {f"_list_{index}": [1, 1, 2, 2] for index in range(13)}
    attrs |= {"_ge_attr_op_kernel_lib_name": "AIcoreEngine", "tvm_magic": "RT_DEV_BINARY_MAGIC_ELF", "epsilon": 1e-5}
    attrs |= {
        "_datadump_original_op_names": ["layer_@/conv", "layer_@/bias"],
        "_kernelname": "te_conv2d_@_" + "9f" * 32,
    }
    attrs |= {"layer_@/conv_kernelname": "te_conv2d_@", "_src_out_peer_index_for_ge_txt_load": [0, 1]}
    op = files.op("layer_@/conv", "Conv2D", ["layer_$/conv:0", "layer_0/conv:0"], attrs, (8, 777, 56, 56, 16), id=777)
    op.output_i.append(777)
    origin = {"origin_format": "NCHW", "origin_shape": [8, 64, 56, 56], "origin_data_type": "DT_FLOAT", "placement": 0}
    write_attrs(op.output_desc[0].attr, origin | {"format_for_int": 3, "origin_format_is_set": True})
    op.output_desc[0].data_offset = 777
    op.input_desc.extend([op.output_desc[0]] * 2)
    return "  op {\n" + text_format.MessageToString(op, indent=4) + "  }\n"


def write_dump(path: Path, operators: int) -> Path:
    template = operator_template()
    with path.open("w") as file:
        file.write('graph {\n  name: "big"\n  op { name: "layer_0/conv" type: "Data" }\n')
        for index in range(1, operators):
            file.write(template.replace("777", "@").replace("@", str(index)).replace("$", str(index - 1)))
        file.write("}\n")
    return path


def write_sparse_om(path: Path, weight_bytes: int) -> Path:
    model, tasks = files.built_model().SerializeToString(), files.built_tasks().SerializeToString()
    table = files.om_table({0: len(model), 1: weight_bytes, 2: len(tasks)})
    with path.open("wb") as file:
        file.write(files.om_header(len(table) + len(model) + weight_bytes + len(tasks)) + table + model)
        file.seek(weight_bytes, os.SEEK_CUR)
        file.write(tasks)
    return path


def write_profile(path: Path, rows: int) -> Path:
    """As wide as an op_summary with AI Core metrics."""
    header = "Model Name,Model ID,Task ID,Stream ID,Infer ID,Op Name,OP Type,Task Type,Task Start Time(us),"
    header += "Task Duration(us),Task Wait Time(us),Block Dim,Mix Block Dim,Input Shapes"
    metrics = ",0.0,1883.842,0.052" * 10
    with path.open("w") as file:
        file.write(header + "".join(f",metric_{index}" for index in range(30)) + "\n")
        for row in range(rows):
            step, op = divmod(row, 20_000)
            name = f"model/layers_{op // 40}/attention/MatMul_{op},MatMulV2,AI_CORE"
            times = f"{1764246877073569 + 31 * row}.{row % 1000:03}\t,{row % 9973 / 8 + 1:.3f},0.5"
            file.write(f'net,1,{op},{op % 4},{step + 1},{name},{times},20,0,"""4096,1024;1024,1024"""{metrics}\n')
    return path


def timed_load(path: Path, warm_up: Path) -> tuple[float, float]:
    load = tk.load_profile if path.suffix == ".csv" else tk.load
    load(warm_up)
    start = time.perf_counter()
    load(path)
    return time.perf_counter() - start, peak_megabytes()


def protoc_seconds(folder: Path, dump: Path) -> float:
    """Time protobuf's C++ text parser, without the start of its process."""
    schema = descriptor_pb2.FileDescriptorSet()
    ge.ModelDef.DESCRIPTOR.file.CopyToProto(schema.file.add())
    described = files.write(folder, "schema.pb", schema.SerializeToString())
    command = [sys.executable, "-m", "grpc_tools.protoc", f"--descriptor_set_in={described}"]

    def encode(text: Path) -> None:
        with text.open() as file:
            arguments = [*command, "--encode=ge.proto.ModelDef", "ge.proto"]
            subprocess.run(arguments, stdin=file, stdout=subprocess.DEVNULL, check=True)

    empty = files.write(folder, "empty.txt", "")
    return best_seconds(lambda: encode(dump), repeats=3) - best_seconds(lambda: encode(empty), repeats=3)


def against_protobuf(folder: Path) -> Iterator[Figure]:
    dumps = {"synthetic 10 MB": write_dump(folder / "medium.txt", 1_000)}
    dumps |= {"ResNet-50": REAL_DUMP} if REAL_DUMP.exists() else {}
    for name, dump in dumps.items():
        ours = best_seconds(lambda dump=dump: tk.load(dump))
        theirs = best_seconds(lambda dump=dump: text_format.Parse(dump.read_text(), ge.ModelDef()), repeats=2)
        yield Figure(f"Load a {name} ge_proto dump, against `text_format`", theirs / ours, "x", at_least=40)
    dump = write_dump(folder / "large.txt", 10_000)
    ratio = protoc_seconds(folder, dump) / best_seconds(lambda: tk.load(dump), repeats=3)
    yield Figure("Load a 100 MB ge_proto dump, against `protoc --encode`", ratio, "x", at_least=2)


def large_files(folder: Path) -> Iterator[Figure]:
    small = write_dump(folder / "small.txt", 10)
    dump = write_dump(folder / "huge.txt", 100_000)
    seconds, megabytes = in_new_process(timed_load, dump, small)
    size = dump.stat().st_size / 1e6
    dump.unlink()
    yield Figure(f"Load a {size:,.0f} MB ge_proto dump of 100,000 operators", size / seconds, "MB/s", at_least=100)
    yield Figure("... peak memory", megabytes, "MB", at_most=2000)
    if NCF.exists():
        with tarfile.open(NCF) as archive:
            dump = files.write(folder, "ncf.pbtxt", archive.extractfile(archive.next()).read())
        seconds, megabytes = in_new_process(timed_load, dump, small)
        yield Figure("Load the 309 MB ge_onnx dump of NCF", seconds, "s", at_most=5)
        yield Figure("... peak memory", megabytes, "MB", at_most=1000)
    seconds, _ = in_new_process(timed_load, write_sparse_om(folder / "huge.om", 8 * 2**30), small)
    yield Figure("Open an .om with 8 GB of weights", seconds, "s", at_most=1)
    profile = write_profile(folder / "huge.csv", 1_000_000)
    seconds, _ = in_new_process(timed_load, profile, write_profile(folder / "small.csv", 10))
    yield Figure(f"Load a profile of a million rows, {profile.stat().st_size / 1e6:,.0f} MB", seconds, "s", at_most=3)


def conversions(folder: Path) -> Iterator[Figure]:
    graph = shapes.build("layered", NODES)
    as_json = graph.save(folder / "model.json")
    as_air = graph.save(folder / "model.air")
    from_air = tk.load(as_air)
    as_networkx = graph.to_networkx()
    calls = {
        "Load Graph JSON": (lambda: tk.load(as_json), 0.4),
        "Save Graph JSON": (lambda: graph.save(folder / "saved.json"), 0.4),
        "Load .air": (lambda: tk.load(as_air), 0.4),
        "Save .air": (lambda: graph.save(folder / "saved.air"), 0.65),
        "Save a loaded .air as .air": (lambda: from_air.save(folder / "saved.air"), 0.23),
        "from_networkx": (lambda: tk.Graph.from_networkx(as_networkx), 0.85),
        "to_networkx": (graph.to_networkx, 0.45),
    }
    for name, (call, target) in calls.items():
        yield Figure(f"{name}, {NODES:,} nodes", best_seconds(call, repeats=3), "s", at_most=target)

    small = shapes.build("layered", 20)
    for large in (as_json, as_air):
        tiny = small.save(folder / f"tiny{large.suffix}")
        for command in ("plan", "verify"):
            seconds = [python_seconds("-m", "toolkit", command, str(path), repeats=2) for path in (tiny, large)]
            name = f"`ge-toolkit {command}` on that {large.suffix}, beyond start-up"
            yield Figure(name, seconds[1] - seconds[0], "s", at_most=1.5)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        yield from conversions(Path(name))
        yield from against_protobuf(Path(name))
        yield from large_files(Path(name))
