import csv
import gzip
import io

import pandas as pd
import pytest

import toolkit as tk
from tests.formats.files import OP_SUMMARY, STEP_TRACE, TRACE, write

HEADER, BODY = OP_SUMMARY.split("\n", 1)


def load(folder, content, **arguments):
    return tk.load_profile(write(folder, "profile", content), **arguments)


def resaved(delimiter, duration=str, **dialect):
    rows = list(csv.reader(io.StringIO(OP_SUMMARY)))
    for row in rows[1:]:
        row[10] = duration(float(row[10]))
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    return text.getvalue()


def test_every_row_is_kept_exactly(tmp_path):
    rows = load(tmp_path, OP_SUMMARY).rows
    assert rows["start_ns"].tolist()[:2] == [1780295077844859031, 1780295077845035330]
    assert rows["start_us"].tolist()[:2] == [0, 176.299]
    assert rows["stream"].tolist() == [5, 6, 5, 5, pd.NA]
    assert (rows["step"].tolist(), rows["model"].tolist()) == ([1, 1, 2, 3, 3], ["net"] * 4 + [None])
    assert rows[["cube", "vector"]].to_numpy().tolist()[:2] == [[8, 16], [0, 32]]


def test_an_operator_costs_its_median(tmp_path):
    first = load(tmp_path, OP_SUMMARY).ops.iloc[0]
    assert first[["name", "calls", "median_us", "total_us"]].tolist() == ["卷积", 3, 8.5, 1022.5]


VARIANTS = {
    "bom and crlf": "\ufeff" + OP_SUMMARY.replace("\n", "\r\n"),
    "old mac": OP_SUMMARY.replace("\n", "\r"),
    "gzip": gzip.compress(OP_SUMMARY.encode()),
    "upper case": f"{HEADER.upper()}\n{BODY}",
    "spaced header": f"{HEADER.replace('(us)', ' (µs)').replace(',', ', ')}\n{BODY}",
    "title": f"sep=,\nRun 3,,\n\n{OP_SUMMARY}",
    "blank rows": f"{HEADER}\n\n,,,\n{BODY.replace(chr(10), chr(10) * 2)},,,,\n",
    "sum and footnote": f"{OP_SUMMARY}Total,,,,,,,,,,1054.75,,,,\nExported on Monday",
    "header twice": f"{HEADER}\n{OP_SUMMARY}",
    "no last line end": OP_SUMMARY.rstrip(),
    "tabs": resaved("\t"),
    "all quoted": resaved(",", quoting=csv.QUOTE_ALL),
    "decimal commas": resaved(";", lambda us: f"{us:.3f}".replace(".", ",")),
    "grouped": resaved(",", lambda us: f"{us:,.2f}"),
    "grouped with points": resaved(";", lambda us: f"{us:,.2f}".translate({44: 46, 46: 44})),
    "scientific": resaved(",", lambda us: f"{us:E}"),
    "nanoseconds": resaved(",", lambda us: int(us * 1000)).replace("Duration(us)", "Duration(ns)"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them(variant, tmp_path):
    assert load(tmp_path, VARIANTS[variant]).rows.equals(load(tmp_path, OP_SUMMARY).rows)


def test_another_encoding_is_asked_for(tmp_path):
    with pytest.raises(tk.ProfileError, match="encoding="):
        load(tmp_path, OP_SUMMARY.encode("gbk"))
    assert load(tmp_path, OP_SUMMARY.encode("gbk"), encoding="gbk").ops["name"][0] == "卷积"


def test_start_times_that_a_spreadsheet_rounded_are_not_trusted(tmp_path):
    profile = load(tmp_path, "Name,Start Time(us),Duration(us)\na,1.7803E+15,2\n")
    assert profile.rows["start_ns"].isna().all()
    assert "rounded" in profile.notes["message"][0]


def test_a_row_without_duration_is_kept_but_not_counted(tmp_path):
    profile = load(tmp_path, "Name,Duration(us)\n007,N/A\n007,4\n")
    assert profile.ops[["name", "calls", "median_us"]].to_numpy().tolist() == [["007", 2, 4]]
    assert "1 of 2 rows" in profile.notes["message"][0]


def test_a_column_may_change_its_kind_late_in_a_long_file(tmp_path):
    profile = load(tmp_path, "Name,Stream ID,Duration(us)\n" + "a,1,1\n" * 600_000 + "b,N/A,1\n")
    assert profile.rows["stream"].tolist()[-2:] == [1, pd.NA]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("a,b\n1,2\n", "no header with a name and a duration"),
        ("Title\nName,Duration(us)\n\na,fast\n", "line 4: the duration 'fast' is not a number"),
        ("Name,Duration(us)\na,-1\n", "line 2: the duration '-1' is not a number from 0 up"),
        ('Name,Duration(us)\na,"1,250"\n', "line 2: the duration '1,250' is ambiguous"),
        ('Name,Duration(us)\na,1\n"b,1\n', "line 3: a quote is never closed"),
        (OP_SUMMARY[:-20], "line 6 breaks off"),
        (b"PK\x03\x04", "workbook"),
        ('{"nodes": []}', "not a trace"),
    ],
    ids=range(10),
)
def test_refusals(content, message, tmp_path):
    with pytest.raises(tk.ProfileError, match=f"profile: .*{message}"):
        load(tmp_path, content)


def test_a_trace_gives_the_tasks_of_the_device(tmp_path):
    rows = load(tmp_path, TRACE).rows
    assert (rows["name"].tolist(), rows["stream"].tolist()) == (["a", "b"], [2, 7])
    assert rows["start_ns"].tolist() == [1780295077844859031, 1780295077844959500]


@pytest.mark.parametrize("text", [STEP_TRACE, STEP_TRACE.rstrip(), STEP_TRACE + "Total,,,,,190\n"], ids=range(3))
def test_a_step_trace(text, tmp_path):
    profile = load(tmp_path, text)
    assert profile.ops.empty
    assert (profile.steps["fp_start_ns"].tolist(), profile.steps["iteration_us"].tolist()) == (
        [100001, pd.NA],
        [90, 100],
    )
    assert profile.reduces[["step", "duration_us"]].to_numpy().tolist() == [[1, 5], [1, 25], [2, 6]]


def test_a_folder_gives_all_slices_of_its_latest_export_and_the_steps(tmp_path):
    for name in ("slice_0_20260101000000", "slice_0_20260102000000", "slice_1_20260102000001"):
        write(tmp_path, f"PROF_1/output/op_summary_{name}.csv", OP_SUMMARY)
    write(tmp_path, "PROF_1/output/task_time_20260102000000.csv", "not read")
    write(tmp_path, "PROF_1/output/step_trace_20260102000000.csv", STEP_TRACE)
    write(tmp_path, "PROF_1/output/step_trace_time.csv", "not read")
    profile = tk.load_profile(tmp_path)
    assert (len(profile), len(profile.steps)) == (10, 2)
    write(tmp_path, "PROF_2/output/op_summary_20260102000000.csv", OP_SUMMARY)
    with pytest.raises(tk.ProfileError, match=r"2 profiles.*PROF_1.*PROF_2"):
        tk.load_profile(tmp_path)


def test_a_folder_of_raw_data_says_how_to_export_it(tmp_path):
    with pytest.raises(tk.ProfileError, match="--export=on"):
        tk.load_profile(tmp_path)
