"""The methods that hand a plan back to GE."""

from toolkit.api.plan_views import PlanViews


class PlanExport(PlanViews):
    pass
