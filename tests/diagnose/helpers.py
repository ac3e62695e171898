"""Tiny plans, and the rows of their diagnosis."""

import toolkit as tk
from tests.analysis.plans import costed

FLOAT = {"shape": [8, 8], "dtype": "float"}
OPEN = {"shape": [-1, 8], "dtype": "float"}


def op(type, us, *outputs, **fields):
    """The fields of a node that lasts so many microseconds."""
    return {"type": type, "cost": {"us": us}, **({"outputs": list(outputs)} if outputs else {}), **fields}


def plan_of(edges, options=None, **us):
    return tk.plan(costed(edges, **us), **options or {})


def kinds(plan, *costs, **arguments):
    return plan.diagnose(*costs, **arguments)["kind"].tolist()


def row(plan, kind, *costs, **arguments):
    """The only row of this kind."""
    table = plan.diagnose(*costs, **arguments)
    (only,) = table[table["kind"] == kind].itertuples()
    return only
