"""A reader blames a file only for the file's own faults."""

import errno
import gzip
import io
import sys

import pytest

import toolkit as tk
from toolkit import progress
from toolkit.formats import input_file
from toolkit.formats.json_text import read_json
from toolkit.formats.onnx import onnx_shapes
from toolkit.formats.prototext import encoder


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("error", [EOFError("Ran out of input"), PermissionError(errno.EACCES, "Permission denied")])
def test_a_fault_in_a_kernel_is_not_blamed_on_the_dump(error, monkeypatch, tmp_path):
    (dump := tmp_path / "dump.txt").write_text('graph { name: "g" op { name: "x" type: "Data" } }')
    monkeypatch.setattr(encoder, "encode", failing(error))
    with pytest.raises(type(error)):
        tk.load(dump)


def test_a_full_temporary_folder_is_not_blamed_on_the_archive(monkeypatch, tmp_path):
    (packed := tmp_path / "model.gz").write_bytes(gzip.compress(b"content"))
    monkeypatch.setattr(input_file.shutil, "copyfileobj", failing(OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(OSError, match="TMPDIR"), input_file.open_input(packed) as file, file.mapped():
        pass


def test_a_fault_of_ours_while_parsing_is_not_blamed_on_the_json(tmp_path):
    (path := tmp_path / "graph.json").write_text("{}")
    with pytest.raises(ValueError, match="ours"), input_file.open_input(path) as file:
        read_json(file, object_hook=failing(ValueError("ours")))


def test_shapes_do_not_silently_stay_unknown_for_lack_of_memory(monkeypatch):
    monkeypatch.setattr(onnx_shapes, "ReferenceEvaluator", failing(MemoryError()))
    node = onnx_shapes.onnx.helper.make_node("Neg", ["x"], ["y"])
    with pytest.raises(MemoryError):
        onnx_shapes._evaluate(node, {"x": 1}, {"y": []}, 13)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "shows"), [(io.StringIO(), False), (None, False), (Terminal(), True)])
def test_a_progress_bar_shows_in_a_terminal_and_not_in_a_log(stream, shows, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.delitem(sys.modules, "ipykernel.zmqshell", raising=False)
    with progress.progress_bar("reading", 1) as bar:
        assert bar.disable is not shows


def test_a_closed_log_neither_stops_the_work_nor_reaches_the_output(monkeypatch, capsys):
    (closed := io.StringIO()).close()
    monkeypatch.delitem(sys.modules, "ipykernel.zmqshell", raising=False)
    for stream in (closed, None):
        monkeypatch.setattr(sys, "stderr", stream)
        progress.announce("working")
    assert capsys.readouterr().out == ""
