"""Conversions between formats and data types that take a large share of the step."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Problem, Remedy
from toolkit.analysis.optimize.labelling import is_conversion
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Ints, filled, first_by, lookup, mask_of, rows
from toolkit.graph.column import Column
from toolkit.graph.tensors import IMAGE_FORMAT
from toolkit.options.support import ATC
from toolkit.words import counted

_TYPES = ("TransData", "TransDataRNN", "Cast")
_LEAST_SHARE = 0.1
_LEAST_PREDICTED_SHARE = 0.2
"""GE may need fewer conversions than are predicted, so these must weigh more."""
_KINDS_NAMED = 3
_CORE_FORMATS = (IMAGE_FORMAT, "FRACTAL")
_NOTABLE_SHARE = 0.15
_REARRANGING = ("Concat", "Flatten", "Gather", "Pad", "Reshape", "Slice", "Split", "StridedSlice", "Transpose")
"""How the types begin that only move data, and that an author can often do without."""
_PREDICTED = "These conversions are predicted, and GE may need fewer."
_CONFIRM = "First compile the model, and diagnose the .om to see the real conversions."


def _conversions(case: Case, nodes: Ints) -> pd.DataFrame:
    """Return a row per node: what it converts, and whether it stands at an input or an output of the model."""
    graph = case.schedule.graph
    edges = graph.edges
    is_cast = graph.nodes.type.take(nodes).equals("Cast")

    def described(tensors: Column) -> pd.Series:
        dtypes = tensors.map(lambda tensor: tensor.dtype, "", object)
        return pd.Series(np.where(is_cast, dtypes, tensors.map(lambda tensor: tensor.format, "", object)), dtype=object)

    read = graph.edges_into(nodes, filled(len(nodes), 0))
    data = edges.take(~edges.is_control)
    table = pd.DataFrame(
        {
            "node": nodes,
            "us": case.costs.us[nodes],
            "type": graph.nodes.type.take(nodes).decode(),
            "source": described(graph.edge_tensors.take(read)),
            "result": described(graph.tensors_at(nodes, filled(len(nodes), 0))),
            "producer": lookup(edges.src, read),
            "reader": first_by(data.src, data.dst, len(graph))[nodes],
        }
    )
    in_root = graph.nodes.graph == 0
    table["at_input"] = lookup(graph.nodes.type.isin(optypes.DATA) & in_root, table["producer"].to_numpy(), False)
    is_output = graph.nodes.type.equals(optypes.NET_OUTPUT) & in_root
    table["at_output"] = lookup(is_output, table["reader"].to_numpy(), False)
    return table


def _costliest_kinds(case: Case, table: pd.DataFrame) -> str:
    kinds = table.groupby(["type", "source", "result"])["us"].agg(["size", "sum"]).nlargest(_KINDS_NAMED, "sum")
    parts = []
    for kind, source, result, count, us in kinds.reset_index().itertuples(index=False):
        formats = f" from {source} to {result}" if source and result and source != result else ""
        parts.append(f"{count:,} {kind}{formats} ({us:,.0f} us)")
    node, producer, reader = table[["node", "producer", "reader"]].to_numpy()[table["us"].argmax()].tolist()
    longest = case.name(node) if len(table) == 1 else f"The longest, {case.name(node)},"
    sentence = f"The largest parts are {', '.join(parts)}." if len(parts) > 1 else f"That is {parts[0]}."
    if NONE in (producer, reader):
        return sentence
    return f"{sentence} {longest} stands between {case.typed(producer)} and {case.typed(reader)}."


def _half_precision_borders(case: Case, table: pd.DataFrame) -> Iterator[Remedy]:
    """atc needs no Cast for an input or output that is float16 itself."""
    entering = table[table["at_input"] & (table["source"] == "float") & (table["result"] == "float16")]
    leaving = table[table["at_output"] & (table["source"] == "float16") & (table["result"] == "float")]
    graph = case.schedule.graph
    flags = []
    if len(entering):
        flags.append(f'--input_fp16_nodes="{";".join(graph.nodes.name.take(entering["producer"].unique()).decode())}"')
    if len(leaving) == graph.nodes.input_count[graph.first_of_type(optypes.NET_OUTPUT)[0]]:  # it converts them all
        flags.append("--output_type=FP16")
    else:
        leaving = leaving[:0]
    if case.target.front_end != ATC or not len(entering) + len(leaving):
        return
    gone = mask_of(np.concatenate([entering["node"], leaving["node"]]), len(graph))
    text = f"Exchange float16 with the model, which then needs no Cast there: add `{' '.join(flags)}` to atc."
    run = case.run
    yield Remedy(
        "float16 at the inputs and outputs",
        f"{text} Your program must then convert the data itself.",
        what_if=lambda: Simulation(run.schedule, run.costs.scaled(~gone), run.device, run.join),
    )


def _advice_on_formats(case: Case, table: pd.DataFrame, input_casts: pd.Series) -> str:
    """A round trip leaves AI Core's formats in front of an operator, and returns to them later."""
    last_return = table["node"][table["result"].str.startswith(_CORE_FORMATS)].max()
    leaving = table[table["source"].str.startswith(_CORE_FORMATS) & (table["node"] < last_return)]
    readers = case.schedule.graph.nodes.type.take(leaving["reader"].to_numpy())
    rearranges = readers.where(lambda kind: kind.startswith(_REARRANGING))
    us_by_reader = leaving["us"][rearranges].groupby(readers.decode()[rearranges]).sum()
    if us_by_reader.sum() > _NOTABLE_SHARE * table["us"].sum():
        return (
            f"Tensors leave AI Core's own format for operators such as {us_by_reader.idxmax()}. Use fewer of them "
            "between convolutions or matrix products, or put them side by side, so that they share one conversion."
        )
    images = table[table["at_input"] | table["producer"].isin(input_casts)]
    images_us = images["us"][images["result"] == IMAGE_FORMAT].sum()
    if case.target.front_end == ATC and images_us > _NOTABLE_SHARE * table["us"].sum():
        return (
            "An image input needs no TransData if AIPP prepares it (atc's --insert_op_conf), or if you pass it as "
            "float16 in NC1HWC0 (--input_fp16_nodes with --is_input_adjust_hw_layout=true)."
        )
    return "Each TransData stands between operators that need different formats. Change the model so that fewer do."


def _advice(case: Case, table: pd.DataFrame) -> str:
    is_cast = table["type"] == "Cast"
    if table["us"][is_cast].sum() > table["us"][~is_cast].sum():
        return "Use one data type on both sides of these Casts in the model, and check the accuracy."
    return _advice_on_formats(case, table[~is_cast], table["node"][is_cast & table["at_input"]])


def problems(case: Case) -> Iterator[Problem]:
    """A Cast on AI CPU counts as `aicpu`."""
    graph = case.schedule.graph
    converts = graph.nodes.type.isin(_TYPES) & ~graph.nodes.engine.isin(engines.AICPU_ENGINES)
    if not converts.any() or not case.can_time():
        return
    converts &= case.works & ~case.unsized
    us = case.costs.us
    is_predicted = us[converts & is_conversion(case.schedule)].sum() > us[converts].sum() / 2
    if us[converts].sum() <= (_LEAST_PREDICTED_SHARE if is_predicted else _LEAST_SHARE) * us.sum():
        return
    saved_ns = case.saved_ns(free=converts, unlaunched=converts)
    if not case.matters(saved_ns, _LEAST_SHARE / 2):
        return
    nodes = rows(converts)
    table = _conversions(case, nodes)
    types = " and ".join(sorted(set(table["type"]), reverse=True))
    takes = "takes" if len(nodes) == 1 else "take"
    advice = _advice(case, table)
    yield Problem(
        "layout",
        f"{counted(len(nodes), f'{types} operator')} {takes} {us[nodes].sum() / us.sum():.0%} of the kernels' time.",
        _costliest_kinds(case, table),
        case.costliest(nodes),
        saved_ns,
        tuple(_half_precision_borders(case, table)),
        f"{_CONFIRM} {advice}" if is_predicted else advice,
        (_PREDICTED, *case.doubts(nodes)) if is_predicted else case.doubts(nodes),
    )
