import numpy as np
import pandas as pd

from toolkit.views.tables.table_pages import Pages

TABLE = pd.DataFrame(
    {
        "model": ["m"] * 4,
        "name": ["b.1", "A[0]", "c", "bx1"],
        "label": [None, "z", "y", None],
        "stream": pd.array([10, None, 2, 1], "Int64"),
        "unused": [()] * 4,
    }
)


def names(**query):
    return TABLE["name"].iloc[Pages(TABLE).order(**query)].tolist()


def test_columns_that_say_nothing_are_left_out():
    pages = Pages(TABLE)
    assert [column["name"] for column in pages.columns] == ["name", "stream", "label"]
    assert pages.caption == "In every row: model = m"


def test_numbers_sort_as_numbers_and_empty_cells_come_last():
    assert names(sort="stream") == ["bx1", "c", "b.1", "A[0]"]
    assert names(sort="stream", descending=True) == ["b.1", "c", "bx1", "A[0]"]
    assert names(sort="label", descending=True)[:2] == ["A[0]", "c"]


def test_a_search_is_plain_words_that_must_all_occur():
    assert names(search="b.1") == ["b.1"]
    assert names(search="a[ Z") == ["A[0]"]
    assert names(search="stream=1") == ["bx1"]


def test_a_whole_number_keeps_every_digit():
    pages = Pages(pd.DataFrame({"log_id": [2**62 + 1], "start_us": [0.5]}))
    assert pages.rows(pages.order()) == [[str(2**62 + 1), "0.500"]]


def test_a_search_finds_what_every_row_has():
    assert len(names(search="model=m")) == len(names(search="M")) == len(TABLE)
    assert names(search="model=other") == []
    assert names(search="model=m stream=2") == ["c"]


def test_a_search_finds_each_figure_as_it_is_displayed():
    times = np.random.default_rng(0).lognormal(5, 3, 40)
    pages = Pages(pd.DataFrame({"start_us": times, "share": times / times.sum()}))
    for place, (start, share) in enumerate(pages.rows(pages.order())):
        for search in (start, start.replace(",", ""), f"start_us={start}", f"share={share}"):
            assert place in pages.order(search)
    assert Pages(pd.DataFrame({"wait_us": [2.0, 2.5, None]})).order("wait_us=2").tolist() == [0]
