"""The methods that draw a plan."""

from toolkit.api.plan_views import PlanViews


class PlanDrawing(PlanViews):
    pass
