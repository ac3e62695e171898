"""GE's automatic modes ``LoadBalance:N``, ``MainStream:N`` and ``WeightedLoadBalance:N``."""

from collections.abc import Mapping

from toolkit.errors import OptionError
from toolkit.graph.arrays import Bools, Ints
from toolkit.pipeline.schedule import Note
from toolkit.pipeline.streams.context import Context

ModeProfile = Mapping[str, tuple[float, int, int]]
"""By operator name: microseconds, cube cores and vector cores."""


def regroup(context: Context, stream: Ints, graphs: Bools, profile: ModeProfile | None) -> tuple[Ints, list[Note]]:
    """Return a fresh stream per node of these graphs, or NONE for a node that stays where it is.

    Fresh ids are small and never shared between graphs, and ascend in the order in which GE allocates them.
    """
    raise OptionError(f"`multi_stream_mode`={context.options.multi_stream_mode!r} is not supported yet.")
