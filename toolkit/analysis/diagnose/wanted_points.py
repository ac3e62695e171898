"""For whom profiling points matter. A summary asks this before it imports any check."""

from toolkit.options import Options


def wants_points(options: Options) -> bool:
    return bool(options.training or options.profiling or options.fp_point or options.bp_point)
