from xml.etree import ElementTree

import pytest

import toolkit as tk
from toolkit.views.pictures import dot

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = ['a"b', "ends with \\", r"\N \G \n \l", '\\"', "<b>x</b>", "&lt; &amp; &#65; &x;", "a:b -> {c}", "流 -->"]


def test_text_stays_text():
    drawing = dot.new_graph()
    for index, line in enumerate(AWKWARD):
        drawing.node(f"n{index}", dot.text(line), tooltip=dot.tooltip(line))
    drawing.node("last", dot.text("nul\0", "x" * 50, width=9))
    root = ElementTree.fromstring(dot.render(drawing, "awkward names").svg)
    assert sorted(text.text for text in root.iter(f"{SVG}text")) == sorted([*AWKWARD, "nul\ufffd", "xxx…xxxxx"])
    tips = [link.get("{http://www.w3.org/1999/xlink}title") for link in root.iter(f"{SVG}a")]
    assert sorted(tips) == sorted(AWKWARD)


def test_a_picture_displays_and_saves(tmp_path):
    drawing = dot.new_graph()
    drawing.edge("a", "b")
    picture = dot.render(drawing, "two nodes")
    assert repr(picture) == "<Picture: two nodes>"
    assert picture.save(tmp_path / "p.SVG").read_text() == picture._repr_mimebundle_()["image/svg+xml"]
    assert "a -> b" in picture.save(tmp_path / "p.dot").read_text()
    with pytest.raises(tk.FormatError, match=r"saved as \.svg"):
        picture.save(tmp_path / "p.png")


def test_a_layout_that_fails_or_takes_too_long_is_an_error():
    drawing = dot.new_graph()
    with pytest.raises(tk.PlanError, match="Draw a smaller part"):
        dot.render(drawing, "nothing", timeout=0)
    drawing.body.append("-> ->")
    with pytest.raises(tk.PlanError, match="could not draw"):
        dot.render(drawing, "nonsense")
