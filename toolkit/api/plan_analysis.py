"""The methods that explain, verify and time a plan."""

from toolkit.api.plan_views import PlanViews


class PlanAnalysis(PlanViews):
    pass
