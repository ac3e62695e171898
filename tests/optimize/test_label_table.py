import csv
import io
import random

import pandas as pd
import pytest

import toolkit as tk
from tests.optimize.helpers import diamond, streams
from toolkit.formats.label_table import read_labels, to_text

RISKY = ["=1+1", "+a", "-a", "@a", "\ta", "007", "1e5", "1-2", "TRUE", "Mar1", "'a", "a'", " a ", "'", "#N/A"]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labels(tmp_path / "labels.csv")

    return read


def test_what_a_spreadsheet_would_change_is_guarded(read):
    labels = {text: text for text in RISKY}
    _, *rows = csv.reader(io.StringIO(to_text(labels)))
    assert all(cell.startswith("'") for row in rows for cell in row)
    assert read(to_text(labels)) == labels
    assert to_text({"/net/conv_1": "side", "b": None}) == 'name,label\n"/net/conv_1","side"\n"b",""\n'


def test_any_text_reads_back(read):
    rng, letters = random.Random(0), "a1='\" ,;\t\r\n\\名\u2028\xa0"
    texts = ["".join(rng.choices(letters, k=rng.randint(1, 6))) for _ in range(2000)]
    labels = dict(zip([*texts, "name", "NA", "nan"], ["side", *texts, "label", None], strict=True))
    assert read(to_text(labels)) == labels


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffname,label\r\na,x\r\nb,\r\n",
        "My labels\n\nLabel;Name;Comment\nx;a;why\n;;\n;b;\n",
        "sep=\t\nNAME\tLABEL\na\tx\nb\t",
        'name , label\n "a" , x \nb,\n\n',
        "name,label\na,x\nname,label\na,x\nb,\n",
    ],
)
def test_tables_as_people_save_them(text, read):
    assert read(text) == {"a": "x", "b": None}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,x\n", "no header"),
        ("name,label\na,x\na,y\n", "line 3.*earlier"),
        ("name,label\n,x\n", "line 2.*no name"),
        ("name,label\na\n", "line 2 has 1 cell"),
        ("name,label\na,b,x\n", "line 2 has 3 cell"),
        ('name,label\na,"x\nb,y\n', "quote"),
        ("name,label\n名,x\n".encode("gbk"), "CSV UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (b"", "empty"),
    ],
)
def test_a_bad_table_names_its_cause(content, cause, read):
    with pytest.raises(tk.FormatError, match=f"labels.csv.*{cause}"):
        read(content)


def test_a_data_frame_gives_labels():
    table = pd.DataFrame({"name": ["a", "c"], "label": [None, 7]})
    assert read_labels(table) == read_labels(table.set_index("name")) == {"a": None, "c": "7"}
    assert len(set(streams(diamond().replan(labels=table)).values())) == 2
    with pytest.raises(tk.FormatError, match="'node_id'"):
        read_labels(pd.DataFrame({"node_id": [1]}))
