"""Gives a public class the views that the catalogue declares for it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from toolkit.views.catalogue import View


def _as_property(view: View) -> property:
    return property(lambda owner: owner._table(view), doc=view.about)


class Catalogued:
    """Each view is a new DataFrame, so changing one changes nothing else."""

    def _table(self, view: View) -> pd.DataFrame:
        raise NotImplementedError

    def __init_subclass__(cls, views: Iterable[View] = ()) -> None:
        for view in views:
            if view.name not in vars(cls):
                setattr(cls, view.name, _as_property(view))

    if TYPE_CHECKING:

        def __getattr__(self, view: str) -> pd.DataFrame: ...
