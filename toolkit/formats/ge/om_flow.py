"""What a flow model, the compiled form of a data-flow graph, holds beside its outer graph."""

from google.protobuf.message import DecodeError

from toolkit.formats.prototext.message_types import declare
from toolkit.words import counted, quoted

_NAMES_SHOWN = 5
_EVENT_ENDPOINT = 1

# The fields of GE's flow_model.proto that name and count things. Older releases list queues, and newer ones endpoints.
messages = declare(
    "ge.flow_model.proto",
    {
        "Endpoint": "1 name string, 2 endpoint_type int32",
        "ModelRelationDef": "1 queue_def bytes*, 5 endpoint Endpoint*",
        "FlowModelDef": "2 relation ModelRelationDef, 3 submodel_name string*",
    },
)


def skipped_note(description: bytes, submodels: int) -> str:
    """Say what is not read. `description` is the FlowModelDef, and `submodels` counts the sub-model partitions."""
    skipped = counted(submodels, "sub-model")
    try:
        flow = messages.FlowModelDef.FromString(description)
    except (DecodeError, UnicodeDecodeError):
        skipped += " and its queues, whose list is damaged"
    else:
        if flow.submodel_name:
            skipped += f" ({quoted(flow.submodel_name, _NAMES_SHOWN)})"
        endpoints = [endpoint for endpoint in flow.relation.endpoint if endpoint.endpoint_type != _EVENT_ENDPOINT]
        skipped += f" and {counted(len(endpoints) or len(flow.relation.queue_def), 'queue')}"
    return (
        f"This .om is a flow model, and only its outer graph was read. The toolkit skipped its {skipped}. "
        "To see the streams and events of a sub-model, load that model's Build dump."
    )
