"""`mode_profile` is read as GE reads it, or refused."""

import gzip

import pytest

import toolkit as tk
from tests.pipeline.helpers import notes, plan_of
from toolkit.formats.mode_profile import read_mode_profile

HEADER = "Op Name,Task Type,Task Duration(us),Block Num,Mix Block Num"
ROW = "b,AI_CORE,5,8,0"


def saved(folder, content):
    path = folder / "profile.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{HEADER.replace('Num', 'Dim')}\n{ROW}\n", "calls it 'Block Dim'"),
        (f"\ufeff{HEADER}\n{ROW}\n", "byte order mark"),
        (f"{HEADER}\r\n{ROW}\r\n", "CRLF"),
        (f"{HEADER}\n{ROW}\n".replace(",", ";"), "comma-separated"),
        (f"{HEADER.lower()}\n{ROW}\n", "spelt so"),
        (f"Costs\n{HEADER}\n{ROW}\n", "first line"),
        (gzip.compress(f"{HEADER}\n{ROW}\n".encode()), "first line"),
        ("", "first line"),
        (f'{HEADER}\n"b",AI_CORE,5,8,0\n', "quoted cells"),
        (f'Input Shapes,{HEADER}\n"2,3",{ROW}\n', "quoted cells"),
        (f"{HEADER}\nb,AI_CORE,5,25,8,0\n", "row 2 has more cells"),
        (f"{HEADER}\nb,AI_CORE,5 ms,8,0\n", "misreads the number '5 ms'"),
        (f"{HEADER}\nb,AI_CORE,nan,8,0\n", "misreads the number 'nan'"),
        (f"{HEADER}\nb,AI_CORE,5,-1,0\n", "misreads the number '-1'"),
        (f"{HEADER}\nb,AI_CORE,5,1e1,0\n", "misreads the number '1e1'"),
        (f"{HEADER}\nb,AI_CORE,5,8,N/A\n", "no row has"),
    ],
)
def test_a_file_that_ge_ignores_or_misreads_is_refused(tmp_path, content, cause):
    with pytest.raises(tk.ProfileError, match=rf"{cause}.*plan\.export_costs"):
        plan_of("a>b", {"multi_stream_mode": "LoadBalance:2", "mode_profile": saved(tmp_path, content)})


def test_a_folder_or_a_missing_file_is_refused(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, cause in (("folder.csv", "not a regular file"), ("missing.csv", "cannot be read")):
        with pytest.raises(tk.ProfileError, match=cause):
            plan_of("a>b", {"mode_profile": tmp_path / name})


def test_rows_are_read_as_ge_reads_them(tmp_path):
    rows = [
        "cube,AI_CORE,1,8,4",
        "cube,AI_CORE,2.5\t,8.0,4",  # the last usable row counts
        "cube,AI_CORE,9,N/A,4",
        "vector,AI_VECTOR_CORE,1e1,8,4",
        "mix_cube,MIX_AIC,3,8,4",
        "mix_vector,MIX_AIV,3,8,4",
        " other,ai_core,-3,8,4",
    ]
    lines = [f"\ufeffModel ID,{HEADER},Input Shapes", *(f'1,{row},"2,3;4"' for row in rows), "", "1,short,AI_CORE"]
    assert read_mode_profile(saved(tmp_path, "\r\n".join(lines))) == {
        "cube": (2.5, 8, 0),
        "vector": (10, 0, 8),
        "mix_cube": (3, 8, 4),
        "mix_vector": (3, 4, 8),
        " other": (-3, 0, 0),
    }


def test_the_weighted_mode_without_costs_says_what_to_pass():
    said = notes(plan_of("a>b a>c", {"multi_stream_mode": "WeightedLoadBalance:2"}))
    assert "uses one stream" in said
    assert "plan.export_costs('costs.csv', profile), and pass mode_profile='costs.csv'" in said
