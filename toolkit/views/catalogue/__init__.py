"""Every table, declared once. Python, the command line, the explorer, the report and the manual all read this.

It imports no table's code, so that the command line's help appears at once.
"""

from toolkit.views.catalogue.comparison import COMPARISON_VIEWS
from toolkit.views.catalogue.graph import GRAPH_VIEWS
from toolkit.views.catalogue.plan import PLAN_VIEWS
from toolkit.views.catalogue.profile import PROFILE_VIEWS
from toolkit.views.catalogue.run import RUN_VIEWS
from toolkit.views.catalogue.view import View

__all__ = ["COMPARISON_VIEWS", "GRAPH_VIEWS", "PLAN_VIEWS", "PROFILE_VIEWS", "RUN_VIEWS", "View"]
