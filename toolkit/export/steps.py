"""The steps and notes that several routes share, worded for the user's release and front end."""

import shlex
from dataclasses import replace
from pathlib import Path

from toolkit.export.labelled import Labelled
from toolkit.options import Options
from toolkit.options.support import ATC, FRONT_ENDS, TORCHAIR, Target
from toolkit.schedule.availability import target_of

CHECK = "Build with DUMP_GE_GRAPH=2, load the Build dump, and check it: tk.compare(tk.recorded(dump), plan)."
READ_OUTPUT = (
    "Read the compiler's output. The pass prints what it changed, or why it took the graph for another model. "
    "If no line starts with 'ge-toolkit:', it did not run."
)
_VENDOR = '"$ASCEND_HOME_PATH"/opp/vendors/ge_toolkit/custom_fusion_passes'
_CACHES = {TORCHAIR: "torchair's cache_compile", None: "ge.graph_compiler_cache_dir, or torchair's cache_compile"}


def build_options(plan: Labelled) -> Options:
    """Return the options to compile with. Their commands have the plan's chip and the options of its file."""
    return replace(plan.options, labels={}, waits={}, core_limits={}).of_plan(
        plan.schedule.options, target_of(plan.schedule)
    )


def clear_cache(target: Target) -> list[str]:
    if target.front_end == ATC:
        return []  # it compiles the graph on every call
    return [
        f"Clear the model's compile cache, if it has one ({_CACHES[target.front_end]}). On a cache hit GE compiles "
        "nothing and skips the pass."
    ]


def removal(target: Target, command: str) -> str:
    again = "compile again" if target.front_end == ATC else "clear the compile cache and compile again"
    return f"To remove the pass, {again} after:\n{command}"


def compile_step(plan: Labelled, *variables: str, program: str = "atc") -> str:
    """`variables` are shell lines that must come first."""
    target = target_of(plan.schedule)
    options = build_options(plan)
    if target.front_end is None and not options.to_ge():
        return "\n".join([f"Compile the model as usual{', with:' if variables else '.'}", *variables])
    fitting = target.front_ends_for(options.in_force.changed) or [ATC]
    front_end = target.front_end or fitting[0]
    commands = options.commands(front_end)
    if front_end == ATC:
        return "\n".join(["Compile the model with:", *variables, commands.atc([program])])
    start = ["In the shell that starts Python:", *variables] if variables else []
    return "\n".join([*start, f"Compile the model with these settings of {FRONT_ENDS[front_end]}:", commands.text()])


def for_a_cpp_pass(plan: Labelled, path: Path, oldest_release: str) -> tuple[str, ...]:
    target = target_of(plan.schedule)
    library = shlex.quote(f"lib{path.stem}.so")
    return (
        f"Build it against the CANN that compiles the model, which must be {oldest_release} or later:\n"
        f"g++ -std=c++17 -shared -fPIC -D_GLIBCXX_USE_CXX11_ABI=0 {shlex.quote(f'./{path.name}')} -o {library} "
        '-I"$ASCEND_HOME_PATH"/include -L"$ASCEND_HOME_PATH"/lib64 -lgraph -lregister',
        "Install it. GE then calls it in every compilation with that CANN, and it leaves other models alone:\n"
        f"mkdir -p {_VENDOR}\ncp {library} {_VENDOR}",
        *clear_cache(target),
        compile_step(plan),
        READ_OUTPUT,
        CHECK,
        removal(target, f"rm {_VENDOR}/{library}"),
    )


def python_pass_is_ignored(target: Target, path: Path) -> list[str]:
    if target.runs_python_passes:
        return []
    return [
        f"{target.release} ignores Python passes without a message, so this file does nothing there. Export a C++ "
        f"pass instead, which works in that release: plan.export({path.with_suffix('.cc').name!r}). If you compile "
        "with 9.1 or later, set `cann`."
    ]


def for_a_python_pass(plan: Labelled, path: Path) -> tuple[str, ...]:
    target = target_of(plan.schedule)
    copying = "Copy this file to the machine that compiles the model. It needs CANN 9.1 or later."
    if not target.runs_python_passes:
        copying += f" {target.release} ignores it: see the note below."
    if target.front_end != TORCHAIR:
        copying += " For an offline model, run pyatc in place of atc. It takes the same flags."
    return (
        copying,
        *clear_cache(target),
        compile_step(plan, f'export ASCEND_GE_PY_PASS_PATH="$PWD"/{shlex.quote(path.name)}', program="pyatc"),
        READ_OUTPUT,
        CHECK,
        removal(target, "unset ASCEND_GE_PY_PASS_PATH"),
    )
