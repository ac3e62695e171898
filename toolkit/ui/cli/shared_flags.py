"""The flags that several commands have."""

import argparse
from collections.abc import Sequence

from toolkit.ui.cli.option_flags import flag_of

# Written out, as importing `Device` would import numpy.
DEVICE_FIELDS = {
    "cube": (int, "the device's cube cores"),
    "vector": (int, "the device's vector cores"),
    "aicpu": (int, "how many AI CPU operators can run at once"),
    "link": (int, "how many HCCL operators can run at once"),
    "sync_us": (float, "the delay of an event between two streams"),
    "launch_us": (float, "what the host takes to launch one operator of an unknown-shape subgraph"),
    "call_us": (float, "what it takes to run a model once, beyond its tasks"),
}
GEAR_FLAGS = {
    "gears": "1,160;4,320",
    "dynamic_batch_size": "1,2,4",
    "dynamic_image_size": "320,320;640,480",
    "dynamic_dims": "1,160;4,320",
}


def add_encoding(flags: argparse._ActionsContainer) -> None:
    flags.add_argument("--encoding", help="the encoding of text files that are not UTF-8, such as gbk")


def add_reading(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading")
    add_encoding(group)
    group.add_argument("--graph", help="the graph to load from a dump folder, or the sub-model of a flow model")
    group.add_argument("--stage", help="the stage to load from a dump folder")
    group.add_argument(
        "--input-shape",
        action="append",
        metavar="NAME=1,3,224,224",
        help="set an input's shape, or a symbolic size, for ONNX or torchair; atc's \"x:1,3;y:1~8\" works too",
    )
    group.add_argument("--deploy", metavar="FILE", help="the deploy file of a data-flow graph")
    for name, example in GEAR_FLAGS.items():
        group.add_argument(flag_of(name), metavar=example, help="build a known-shape subgraph for each gear")


def add_costs(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("costs", "KEY is a node name, a glob or an operator type.")
    group.add_argument("--costs", metavar="PROFILE", help="a profile: its CSV file, trace, database or folder")
    group.add_argument("--steps", metavar="2,4-6", help="the profile's steps to use; by default all but a warm-up")
    group.add_argument("--profile-model", metavar="ID", help="the profile's model; by default the one that fits")
    group.add_argument("--overrides", action="append", metavar="KEY=US", help="set a cost in microseconds")
    group.add_argument("--scale", action="append", metavar="KEY=FACTOR", help="multiply a cost")
    group.add_argument("--gear", metavar="1,128", help="the gear that runs, by its values")
    group.add_argument(
        "--at-shape",
        action="append",
        metavar="NAME=1,3,224,224",
        help="estimate a dynamic plan's costs at this input shape",
    )
    for name, (kind, purpose) in DEVICE_FIELDS.items():
        group.add_argument(flag_of(name), type=kind, metavar="N" if kind is int else "US", help=purpose)


def add_output(command: argparse.ArgumentParser, views: Sequence[str] = ()) -> None:
    if views:
        command.add_argument("--view", choices=views, metavar="VIEW", help=f"print one table: {', '.join(views)}")
    formats = command.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON")
    formats.add_argument(
        "--csv", action="store_true", help=f"print CSV; by default of {views[0]}" if views else "print CSV"
    )


def add_which_plan(command: argparse.ArgumentParser) -> None:
    which = command.add_mutually_exclusive_group()
    which.add_argument("--recorded", action="store_true", help="what GE did, as the file records it")
    which.add_argument("--predicted", action="store_true", help="what GE would do, even if the file records a plan")
