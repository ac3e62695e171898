"""Where each command's function is. Only the module of the command that runs is imported."""

from argparse import Namespace
from importlib import import_module

_MODULES = {
    "info": "info_command",
    "plan": "plan_commands",
    "verify": "plan_commands",
    "compare": "plan_commands",
    "diagnose": "diagnosis_commands",
    "explain": "diagnosis_commands",
    "optimize": "search_commands",
    "rank": "search_commands",
    "profile": "profile_command",
    "report": "page_commands",
    "lab": "page_commands",
}


def run_command(arguments: Namespace) -> int:
    """Call the function that has the command's name, and return the exit status."""
    module = import_module(f"{__package__}.{_MODULES[arguments.command]}")
    return int(getattr(module, arguments.command)(arguments))
