"""What the host's launches cost, and the ways to need fewer. `dynamic` and `host_bound` share this."""

from collections.abc import Iterator
from dataclasses import replace

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Remedy
from toolkit.analysis.diagnose.settings import setting
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.formats.mode_profile import read_mode_profile
from toolkit.formats.sized_reading import has_open_sizes, read_at_size
from toolkit.graph.arrays import Bools, Ints
from toolkit.options.support import ATC, TORCHAIR
from toolkit.pipeline.planner import Planner
from toolkit.schedule.rules import ShapeRule

_FIX_SHAPES = {
    ATC: "Fix the sizes with atc's --input_shape. For a few sizes, add --dynamic_batch_size or --dynamic_dims (gears).",
    TORCHAIR: (
        "Fix the sizes with torch._dynamo.mark_static(tensor), or with torch.compile(dynamic=False). For a few sizes, "
        "use torchair.inference.set_dim_gears."
    ),
}


def how_to_fix_shapes(case: Case) -> str:
    return _FIX_SHAPES.get(
        str(case.target.front_end), "Compile with fixed input shapes, or with gears for a few sizes."
    )


def launch_ns(case: Case, nodes: Bools) -> int:
    """Return what the launches of these nodes add to the step. A measured step shows how much that can be at most."""
    saved_ns = case.saved_ns(unlaunched=nodes)
    measured = case.run.join.measured if case.run.join else None
    if measured is None:
        return saved_ns
    without_host_ns = case.run.makespan_ns - case.saved_ns(unlaunched=case.schedule.is_dynamic)
    return max(min(saved_ns, measured.span_ns - without_host_ns), 0)


def launch_doubts(case: Case, launched: Ints | None = None) -> tuple[str, ...]:
    if not case.can_time(launched):
        return case.doubts(launched)
    if "launch_us" in case.device.changes:
        return case.doubts()
    return f"One launch is assumed to take {case.run.device.launch_us:g} us; `launch_us` sets yours.", *case.doubts()


def fixed_shapes(case: Case) -> Iterator[Remedy]:
    """It can be tried if the file's shapes can be inferred again, at the size that the costs are for."""
    schedule = case.schedule
    shapes = case.pricing.input_shapes
    if not shapes or not has_open_sizes(schedule.input.source) or not len(case.open_inputs):
        return

    def at_fixed_shapes() -> Simulation:
        static = Planner(read_at_size(schedule.input, shapes)).plan(schedule.given, read_mode_profile)
        costs, join = replace(case.pricing, input_shapes=None).apply(static, case.device)
        return Simulation(static, costs, case.device, join, case.pricing)

    yield Remedy("fixing the input shapes", how_to_fix_shapes(case), what_if=at_fixed_shapes)


def tiling_on_device(case: Case) -> Iterator[Remedy]:
    schedule = case.schedule
    graph = schedule.graph
    can_sink = graph.flag("_tiling_sink_op") | ~graph.has("_tiling_sink_op")
    if (can_sink & (schedule.shape.rule == ShapeRule.TILING_DEPENDS_ON_VALUE)).any():
        yield from setting(case, "Let the device compute the tiling", tiling_sink=True)
