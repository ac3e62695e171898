"""Protobuf message classes from short declarations, so that no generated code ties us to one protobuf release."""

from collections.abc import Collection, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {name.removeprefix("TYPE_").lower(): number for name, number in _Field.Type.items()}
# A pool of our own cannot clash with the same messages from CANN or torchair in the same process.
_POOL = descriptor_pool.DescriptorPool()


def _add_field(message: descriptor_pb2.DescriptorProto, declaration: str) -> Any:
    number, name, kind = declaration.split()
    field = message.field.add(number=int(number), name=name, label=_Field.LABEL_OPTIONAL)
    if kind.startswith("map<"):
        key, value = kind[4:-1].split(":")
        entry = message.nested_type.add(name=f"{name.title().replace('_', '')}Entry")
        entry.options.map_entry = True
        _add_field(entry, f"1 key {key}")
        _add_field(entry, f"2 value {value}")
        kind = f"{entry.name}*"
    if kind.endswith("*"):
        field.label = _Field.LABEL_REPEATED
        kind = kind[:-1]
    if kind in _SCALARS:
        field.type = _SCALARS[kind]
    else:
        field.type_name = kind
    return field


def declare(
    package: str,
    messages: Mapping[str, str],
    enums: Mapping[str, Sequence[str]] | None = None,
    oneofs: Collection[str] = (),
    imports: Sequence[str] = (),
) -> Any:
    """Return a namespace of proto3 message classes. A package is declared once.

    A message is a comma-separated list of ``number name type``. A type is a scalar, a message or an enum, with ``*``
    if it repeats, or ``map<key:value>``. An enum lists its names from 0. The fields of a message in `oneofs` form
    one oneof named ``value``. Types of the packages in `imports` are written in full, as ``.ge.proto.AttrDef``.

    >>> shapes = declare("example", {"Shape": "1 name string, 2 dim int64*"})
    >>> shapes.Shape(dim=[3]).SerializeToString()
    b'\\x12\\x01\\x03'
    """
    file = descriptor_pb2.FileDescriptorProto(name=package, package=package, syntax="proto3", dependency=imports)
    for name, values in (enums or {}).items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values):
            enum.value.add(name=value, number=number)
    for name, declarations in messages.items():
        message = file.message_type.add(name=name)
        fields = [_add_field(message, declaration) for declaration in declarations.split(",") if declaration.strip()]
        if name in oneofs:
            message.oneof_decl.add(name="value")
            for field in fields:
                field.oneof_index = 0
    described = _POOL.AddSerializedFile(file.SerializeToString()).message_types_by_name
    return SimpleNamespace(**{name: message_factory.GetMessageClass(described[name]) for name in messages})
