"""What a plan must say about a graph that GE has not finished with."""

from toolkit.notes import Note
from toolkit.pipeline import intake
from toolkit.pipeline.prepare.progress import Progress, progress_of
from toolkit.schedule.data import Schedule

_APPROXIMATE = "This plan is approximate"
_UNPREPARED = f"{_APPROXIMATE}:"
"""How a reader's note starts if it says that the graph is planned before GE's own rewrites."""

_PREPARED = (
    f"{_UNPREPARED} the graph is folded and fused by rules that were fitted to a few real builds, and GE may do it "
    'otherwise. Pass prepare="none" to plan the graph as it stands. For GE\'s own graph, compile with DUMP_GE_GRAPH=2 '
    "and load the Build dump, or load the .om."
)
_EARLY_DUMP = (
    f"{_UNPREPARED} the file is from before GE assigned streams, and GE may still fuse, fold or add operators. For "
    "GE's final graph, load the Build dump or the .om."
)
_NO_SHAPES = (
    "The file is from before GE inferred shapes, so estimated times mean nothing, and some conversions are missing. "
    "Load a later dump."
)
_NO_CHAINS = (
    "Chains of element-wise operators are left unfused, because no real build shows that GE fuses them in torchair's "
    'graphs on this chip. Pass chain_fusion="on" to see what fusing them would change.'
)


def approximations(schedule: Schedule) -> list[str]:
    """Return the sentences that qualify everything about a plan, its times included."""
    loaded = schedule.input
    sentences = [note for note in loaded.source.notes if note.startswith(_APPROXIMATE)]
    if schedule.preparation is not None:
        sentences = [_PREPARED, *(note for note in sentences if not note.startswith(_UNPREPARED))]
    elif loaded.source.from_compiler and not sentences and not intake.is_assigned(loaded):
        sentences = [_EARLY_DUMP]
    if not loaded.has_inferred_shapes and progress_of(loaded) == Progress.AS_WRITTEN:
        sentences.append(_NO_SHAPES)
    return sentences


def input_notes(schedule: Schedule) -> list[Note]:
    """Return what the reader said of the file, and what the plan assumes about GE's work on it."""
    preparation = schedule.preparation
    others = [note for note in schedule.input.source.notes if not note.startswith(_APPROXIMATE)]
    notes = [Note("assumption", "input", text) for text in (*approximations(schedule), *others)]
    if preparation is not None and preparation.chains is False and schedule.options.chain_fusion == "auto":
        notes.append(Note("assumption", "chain_fusion", _NO_CHAINS))
    return notes
