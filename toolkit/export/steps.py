"""The steps and notes that several routes share."""

from toolkit.options import Options

CHECK = "Build with DUMP_GE_GRAPH=2, load the Build dump, and check it: tk.compare(tk.recorded(dump), plan)."
CLEAR_CACHE = (
    "Clear the model's compile cache, if it has one (ge.graph_compiler_cache_dir, or torchair's cache_compile). "
    "On a cache hit GE compiles nothing and skips the pass."
)
READ_OUTPUT = (
    "Read the compiler's output. The pass prints what it changed, or why it took the graph for another model. "
    "If no line starts with 'ge-toolkit:', it did not run."
)


def compile_step(options: Options, *lines: str) -> str:
    command = [options.command()] if options.to_ge() else []
    return "\n".join([f"Compile the model as usual{', with:' if lines or command else '.'}", *lines, *command])
