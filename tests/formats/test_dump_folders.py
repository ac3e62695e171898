import pytest

import toolkit as tk
from tests.formats import files


def fill(folder, *names):
    for name in names:
        files.write(folder, name, (files.as_ge_onnx if "onnx" in name else files.as_text)(files.built_model()))
    return folder


def test_the_best_stage_is_loaded_and_named(tmp_path):
    stages = ("PreRunBegin", "Build", "ComputeGraphBeforeLowering")
    fill(tmp_path, *(f"pid_1/ge_proto_0000000{at}_graph_0_{stage}.txt" for at, stage in enumerate(stages)))
    fill(tmp_path, "pid_1/ge_onnx_00000001_graph_0_Build.pbtxt", "pid_1/ge_proto_00000009_graph_7_ExeGraph.txt")
    source = tk.load(tmp_path).data.source
    assert source.path.name == "ge_proto_00000001_graph_0_Build.txt"
    assert "stage Build of graph_0" in source.notes[0]
    table = tk.list_dumps(tmp_path)
    assert table.loc[table["best"], ["graph", "stage"]].to_numpy().tolist() == [
        ["graph_0", "Build"],
        ["graph_7", "ExeGraph"],
    ]
    assert "PreRunBegin" in tk.load(tmp_path, stage="prerunbegin").data.source.path.name
    with pytest.raises(tk.OptionError, match="Did you mean 'Build'"):
        tk.load(tmp_path, stage="Built")


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["ge_proto_00001_graph_1_Build.txt", "ge_proto_00002_graph_2_Build.txt"], ["graph_1", "graph_2"]),
        (["ge_proto_00001_Build.txt", "ge_proto_00002_PreRunBegin.txt"], ["graph", "graph#2"]),
        (["a/ge_proto_00001_graph_1_Build.txt", "b/ge_proto_00001_graph_1_Build.txt"], ["a/graph_1", "b/graph_1"]),
    ],
)
def test_several_graphs_are_listed_and_one_is_asked_for(names, labels, tmp_path):
    fill(tmp_path, *names)
    with pytest.raises(tk.FormatError, match=f"'{labels[0]}', '{labels[1]}'. Choose one"):
        tk.load(tmp_path)
    assert tk.load(tmp_path, graph=labels[1]).data.source.path == tmp_path / names[1]


def test_a_graph_can_be_chosen_by_id(tmp_path):
    fill(tmp_path, "ge_proto_00001_graph_1_Build.txt", "ge_proto_00002_graph_2_Build.txt")
    assert "graph_2" in tk.load(tmp_path, graph=2).data.source.path.name
    with pytest.raises(tk.OptionError, match="has no graph 3"):
        tk.load(tmp_path, graph=3)


def test_a_folder_without_dumps(tmp_path):
    assert tk.list_dumps(tmp_path).empty
    with pytest.raises(tk.FormatError, match="DUMP_GE_GRAPH"):
        tk.load(tmp_path)


FLOW_STAGES = ["FlowGraphPreRunBegin", "DataFlowGraph", "AfterConvertBatchAttrToUdfPass", "AfterBuildFlowModel"]


def dumped(folder, *stages):
    return fill(folder, *(f"ge_proto_{at:05}_graph_0_{stage}.txt" for at, stage in enumerate(stages)))


def chosen(folder, **choice):
    return tk.load(folder, **choice).data.source.path.name


@pytest.mark.parametrize("first", range(4))
def test_a_data_flow_graph_is_loaded_from_its_earliest_stage(first, tmp_path):
    dumped(tmp_path, *FLOW_STAGES[first:], "LoadGraphProcessPoint")
    assert chosen(tmp_path) == f"ge_proto_00000_graph_0_{FLOW_STAGES[first]}.txt"
    assert tk.list_dumps(tmp_path).query("best")["stage"].tolist() == [FLOW_STAGES[first]]


def test_the_outer_data_flow_graph_beats_a_nested_one(tmp_path):
    assert "00000" in chosen(dumped(tmp_path, "DataFlowGraph", "DataFlowGraph"))


def test_a_data_flow_graph_that_is_compiled_again_is_another_graph(tmp_path):
    dumped(tmp_path, *FLOW_STAGES, *FLOW_STAGES)
    assert tk.list_dumps(tmp_path)["graph"].tolist() == ["graph_0"] * 4 + ["graph_0#2"] * 4


def test_a_stage_that_only_one_graph_has_chooses_that_graph(tmp_path):
    dumped(tmp_path, "FlowGraphPreRunBegin", "PreRunBegin", "Build", "PreRunBegin", "Build", "AfterBuildFlowModel")
    assert "00000" in chosen(tmp_path, stage="FlowGraphPreRunBegin")
    assert "00002" in chosen(tmp_path, graph=0)
    with pytest.raises(tk.FormatError, match="holds 2 graphs"):
        tk.load(tmp_path, stage="Build")


def test_dumps_without_a_graph_id_join_the_compilation_around_them(tmp_path):
    names = ["PreRunBegin", "graph_0_AfterInfershape", "PreRunAfterOptimize2", "graph_0_Build"]
    names += ["PreRunBegin", "graph_1_AfterInfershape", "Build"]
    fill(tmp_path, *(f"ge_proto_{at:05}_{name}.txt" for at, name in enumerate(names)))
    assert tk.list_dumps(tmp_path)["graph"].tolist() == ["graph_0"] * 4 + ["graph_1"] * 3
    assert "00006" in chosen(tmp_path, graph=1)


def test_a_folder_of_torchair_gives_the_graph_that_ge_gets(tmp_path):
    def dump(stage, rank, time):
        name = f"dynamo_{stage}_graph_2_rank_{rank}_pid_8{rank}_ts_2025010112000{time}.txt"
        return files.write(tmp_path, name, files.as_text(files.source_model().graph[0])).name

    original = dump("original", 0, 1)
    optimized = dump("optimized", 0, 2)
    assert (chosen(tmp_path), chosen(tmp_path, graph=2, stage="original")) == (optimized, original)
    of_rank_1 = dump("optimized", 1, 3)
    with pytest.raises(tk.FormatError, match="holds 2 graphs"):
        tk.load(tmp_path)
    assert chosen(tmp_path, graph="rank_1_pid_81/dynamo_graph_2") == of_rank_1
    assert "Build" in chosen(dumped(tmp_path, "Build"))
