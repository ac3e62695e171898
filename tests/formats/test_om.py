import struct

import pytest

import toolkit as tk
from tests.formats import files
from tests.formats.compiled_files import listing
from tests.formats.files import as_om, built_model, built_tasks, graph, model, op, write
from toolkit.formats import weights
from toolkit.formats.ge.schema import WEIGHTS, ge
from toolkit.formats.input_file import open_input
from toolkit.graph.source import TaskKind


@pytest.mark.parametrize("wide", [True, False])
def test_partitions_are_found_by_type(wide, tmp_path):
    content = as_om({77: b"new", 2: built_tasks(), 1: b"weights", 0: built_model()}, wide=wide)
    tasks = tk.load(write(tmp_path, "m.om", content)).data.source.tasks
    assert [TaskKind(kind).name for kind in tasks.kind] == ["KERNEL", "RECORD", "WAIT", "KERNEL", "MARK"]
    assert (tasks.node.tolist(), tasks.stream.tolist()) == ([1, 2, 3, 4, -1], [0, 0, 1, 1, 1])
    assert (tasks.event.tolist(), tasks.log_id.tolist()) == ([-1, 0, 0, -1, -1], [-1, -1, -1, -1, 4])


@pytest.mark.parametrize("first_index", [0, 300])
def test_compressed_attributes_read_like_plain_ones(first_index, tmp_path):
    def with_range():
        message = built_model()
        files.write_attrs(message.graph[0].op[0].output_desc[0].attr, {"shape_range": [[1, 2], [3, 3]]})
        return message

    compressed = tk.load(write(tmp_path, "a.om", as_om({0: files.compress(with_range(), first_index=first_index)})))
    assert compressed.to_dict() == tk.load(write(tmp_path, "b.om", as_om({0: with_range()}))).to_dict()


def test_a_static_part_comes_from_its_own_model(tmp_path):
    root = model(graph("root", op("call", "PartitionedCall", subgraph_name=["g"])), graph("g", op("x", "Data")))
    part = built_model()
    files.compress(root, ops=part.graph[0].op)  # with the tables of the first model
    data = tk.load(write(tmp_path, "m.om", as_om({0: root}, {0: part, 2: built_tasks()}))).data
    assert data.graphs.dynamic.tolist() == [True, False]
    assert data.nodes.stream.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert data.attr("_stream_label")[5] == "side"
    assert (set(data.source.tasks.model), data.source.tasks.node[:2].tolist()) == ({1}, [2, 3])


def test_weights_are_stepped_over(tmp_path):
    wire, size = built_model().SerializeToString(), 2**33
    table = files.om_table({1: size, 0: len(wire)})
    with (tmp_path / "huge.om").open("wb") as file:
        file.write(files.om_header(len(table) + size + len(wire)) + table)
        file.seek(size, 1)
        file.write(wire)
    assert len(tk.load(tmp_path / "huge.om")) == 6
    (tmp_path / "huge.om").unlink()


@pytest.mark.parametrize("piece_bytes", [5000, 2**24])
def test_a_long_graph_is_copied_whole_and_without_its_large_weights(piece_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_PIECE_BYTES", piece_bytes)

    def long_model(weight_bytes):
        ops = [op(f"n{index}", attrs={"text": "x" * (index % 50 * 100)}) for index in range(1500)]
        for each in ops[::70]:
            files.write_attrs(each.attr, files.weight(9000))
            each.attr["value"].t.data = bytes(weight_bytes)
        return model(graph("g", *ops))

    with open_input(write(tmp_path, "m.air", long_model(9000).SerializeToString())) as file, file.mapped() as data:
        wire = weights.without_weights("m", data, ge.ModelDef.DESCRIPTOR, [WEIGHTS])
    assert ge.ModelDef.FromString(wire) == long_model(0)


def changed(at, layout, value):
    content = bytearray(as_om({0: built_model()}))
    struct.pack_into(layout, content, at, value)
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_om({0: b""}, encrypted=1), "encrypted"),
        (as_om({0: b""}, kind=4), "lite model"),
        (as_om({0: b""}, kind=5), "bundle"),
        (as_om({1: b"weights"}), "lists no graph"),
        (as_om({0: built_model(), 2: b"\xff"}), "task list of 'g' is damaged"),
        (b"IMOD", "fewer than the 256"),
        (changed(156, "<I", 2**32 - 1), "claims 4,294,967,295 models"),
        (changed(156, "<I", 2), "table of model 1 needs 8 bytes"),
        (changed(256, "<I", 2**31), "claims 2,147,483,648 partitions"),
        (changed(280, "<Q", 2**63), "partition type 0 of model 0 needs"),
    ],
    ids=range(10),
)
def test_refusals(content, message, tmp_path):
    with pytest.raises(tk.FormatError, match=rf"m\.om: .*{message}"):
        tk.load(write(tmp_path, "m.om", content))


CALLER = model(graph("root", op("call", "PartitionedCall", subgraph_name=["g"])), graph("g", op("x", "Data")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (listing((0, built_model()), (0, built_model())), "skipped 1 graph."),
        (listing((0, built_model()), trailer=bytes(40)), "the last 40 bytes"),
        (as_om({0: CALLER}, {0: built_model()}, {0: model(graph("spare", op("y")))}), "root graph uses: 'spare'"),
        (as_om({0: CALLER}, {0: built_model()}, {0: built_model()}), "skipped 1 model"),
    ],
    ids=range(4),
)
def test_models_that_are_not_read_are_named_at_once_and_in_each_plan(content, message, tmp_path, capsys):
    loaded = tk.load(write(tmp_path, "m.om", content))
    assert message in capsys.readouterr().err
    assert message in tk.recorded(loaded).notes["message"][0]


@pytest.mark.parametrize(
    "content", [as_om({6: b"stray", 0: built_model(), 1: b"weights"}), as_om({0: CALLER}, {0: built_model()})], ids=len
)
def test_a_file_whose_models_are_all_read_has_no_note(content, tmp_path):
    assert tk.load(write(tmp_path, "m.om", content)).data.source.notes == ()


def test_a_plan_counts_the_tasks_that_the_file_lists(tmp_path):
    def planned_tasks(tasks):
        return tk.plan(tk.load(write(tmp_path, "m.om", as_om({0: built_model(), 2: tasks})))).streams["tasks"].sum()

    more = built_tasks()
    more.task.add().CopyFrom(more.task[0])
    more.task[-1].type = 31  # a cache operation of the first kernel
    more.task[0].sqe_num = 3
    assert planned_tasks(more) == planned_tasks(built_tasks()) + 3
