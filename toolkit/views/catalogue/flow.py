"""The tables of a data-flow graph as a whole, compiled by the toolkit or by GE."""

from toolkit.views.catalogue.view import View

_FLOW = "toolkit.views.tables.flow_tables"

FLOW_VIEWS = (
    View(
        "deployment",
        f"{_FLOW}:deployment",
        "One row per process point, or per sub-model of a flow model, with the devices of its instances.",
    ),
    View(
        "devices",
        f"{_FLOW}:devices",
        "One row per logical device, with the process points that run there.",
        empty="No process point has a device. Pass the deploy file, as `deploy`.",
    ),
    View("queues", f"{_FLOW}:queues", "One row per queue, with the process points at its ends."),
)
