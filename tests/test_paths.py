"""Every call that takes a path treats it alike."""

import os
import shutil
from xml.etree import ElementTree

import pytest

import toolkit as tk
from toolkit.files import check_destination

WRITERS = {
    "save": (".json", lambda plan, path: plan.graph.save(path)),
    "table": (".csv", lambda plan, path: plan.export(path)),
    "stream_pass": (".cc", lambda plan, path: plan.export(path)),
    "air": (".air", lambda plan, path: plan.export(path)),
    "costs": (".csv", lambda plan, path: plan.export_costs(path)),
    "trace": (".json", lambda plan, path: plan.simulate().save_trace(path)),
    "plot": (".svg", lambda plan, path: plan.simulate().plot().save(path)),
    "picture": (".dot", lambda plan, path: plan.draw().save(path)),
    "report": (".html", lambda plan, path: tk.report(plan, path)),
    "explorer": (".py", lambda plan, path: tk.explore(plan).export(path)),
}
READERS = {
    "load": (".json", lambda _, path: tk.load(path)),
    "list_dumps": ("", lambda _, path: tk.list_dumps(path)),
    "load_profile": (".csv", lambda _, path: tk.load_profile(path)),
    "labels": (".csv", lambda plan, path: plan.replan(labels=path)),
}


@pytest.fixture(scope="module")
def plan():
    nodes = [{"name": "x", "type": "Data"}, *({"name": name, "type": "Relu", "inputs": ["x"]} for name in "ab")]
    return tk.plan(tk.Graph.from_dict({"name": "g", "nodes": nodes}), labels={"b": "side"})


@pytest.mark.parametrize("call", WRITERS | READERS)
def test_an_unusable_path_is_refused(plan, call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    suffix, use = (WRITERS | READERS)[call]
    for path in (5, "", *(stem + suffix for stem in ("a\0b", "a\ud800", "~no_such_user/a", "a" * 5000))):
        with pytest.raises(tk.ToolkitError):
            use(plan, path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("call", WRITERS)
def test_a_pipe_or_device_is_never_replaced(plan, call, tmp_path):
    suffix, write = WRITERS[call]
    os.mkfifo(pipe := tmp_path / f"pipe{suffix}")
    with pytest.raises(tk.FormatError, match="not a regular file"):
        write(plan, pipe)
    assert pipe.is_fifo()


@pytest.mark.parametrize("call", ["save", "table", "trace", "picture", "report"])
def test_a_symbolic_link_is_written_through(plan, call, tmp_path):
    suffix, write = WRITERS[call]
    (link := tmp_path / f"latest{suffix}").symlink_to(real := tmp_path / f"first{suffix}")
    write(plan, link)
    assert link.is_symlink()
    assert real.stat().st_size


@pytest.mark.parametrize("call", WRITERS)
def test_a_read_only_file_is_never_replaced(plan, call, tmp_path):
    suffix, write = WRITERS[call]
    write(plan, path := tmp_path / f"kept{suffix}")
    path.chmod(0o444)
    before = path.stat().st_ino
    with pytest.raises(tk.FormatError, match="read-only"):
        write(plan, path)
    assert path.stat().st_ino == before


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode(plan, mode, tmp_path):
    plan.graph.save(path := tmp_path / "graph.json")
    path.chmod(mode)
    plan.graph.save(path)
    assert path.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing/new.py", "there is no folder"),
        ("input.py/new.py", "there is no folder"),
        ("locked/new.py", "locked is read-only"),
        ("locked", "it is a folder"),
        ("input.py", "never overwritten"),
    ],
)
def test_a_destination_can_be_checked_without_writing(name, message, tmp_path):
    (tmp_path / "locked").mkdir(0o555)
    (source := tmp_path / "input.py").touch()
    with pytest.raises(tk.FormatError, match=message):
        check_destination(tmp_path / name, [source])
    assert check_destination(tmp_path / "new.py", [source]) == tmp_path / "new.py"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["input.py", "locked"]


def test_a_home_folder_without_write_bits_is_left_to_the_system(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir(0o550)
    if not os.access(home, os.W_OK):
        pytest.skip("only root can write there")
    monkeypatch.setenv("HOME", str(home))
    assert check_destination("~/new.py") == home / "new.py"


@pytest.mark.parametrize("call", WRITERS)
def test_the_file_of_the_graph_is_never_overwritten(plan, call, tmp_path):
    suffix, write = WRITERS[call]
    source = plan.graph.save(tmp_path / "graph.json").rename(tmp_path / f"graph{suffix}")
    before = source.read_bytes()
    with pytest.raises(tk.FormatError, match="never overwritten"):
        write(tk.plan(source, labels={"b": "side"}), source)
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    "draw",
    [lambda plan, was: plan.draw(baseline=was), lambda plan, was: plan.simulate().plot(was.simulate())],
    ids=["picture", "plot"],
)
def test_the_file_of_a_baseline_is_never_overwritten(plan, draw, tmp_path):
    source = plan.graph.save(tmp_path / "graph.json").rename(tmp_path / "graph.svg")
    with pytest.raises(tk.FormatError, match="never overwritten"):
        draw(plan, tk.plan(source)).save(source)


SPARING_PROFILES = ["table", "stream_pass", "air", "costs", "trace", "plot", "picture", "report", "explorer"]


@pytest.mark.parametrize("call", SPARING_PROFILES)
def test_the_profile_that_a_plan_was_optimised_for_is_never_overwritten(call, tmp_path):
    (suffix, write), source = WRITERS[call], tk.samples.path("training", "profile")
    profile = shutil.copy(source, tmp_path / f"profile{suffix}")
    best = tk.optimize(tk.plan(tk.load(tk.samples.path("training"))), costs=tk.load_profile(profile), trials=5)
    with pytest.raises(tk.FormatError, match="never overwritten"):
        write(best, profile)
    assert profile.read_bytes() == source.read_bytes()


@pytest.mark.parametrize("call", ["table", "costs"])  # GE only reads a .csv
def test_the_profile_of_a_mode_is_never_overwritten(plan, call, tmp_path):
    source = plan.export_costs(tmp_path / "costs.csv", {"a": 1, "b": 2}).path
    profile = shutil.copy(source, tmp_path / "profile.csv")
    with pytest.raises(tk.FormatError, match="never overwritten"):
        WRITERS[call][1](plan.replan(mode_profile=profile), profile)
    assert profile.read_bytes() == source.read_bytes()


def test_a_saved_timeline_keeps_its_caveats(plan, tmp_path):
    run = plan.simulate()
    text = " ".join(ElementTree.parse(run.plot().save(tmp_path / "run.svg")).getroot().itertext())
    assert run.caveats
    assert all(caveat in text for caveat in run.caveats)
