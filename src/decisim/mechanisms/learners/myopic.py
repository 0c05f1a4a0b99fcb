"""`MyopicLearner`: a learner that looks no further than a step's own reward."""

from typing import ClassVar, Literal

from decisim.core.needs import Need
from decisim.core.settings import setting
from decisim.mechanisms.learners.learner import Learner


class MyopicLearner(Learner):
    """Its values are no forecasts, so these settings of other learners are fixed."""

    needs: ClassVar[tuple[Need, ...]] = ()  # With no observations, all states look alike to it.
    personal_with_table: ClassVar[tuple[str, ...]] = ()

    patience: ClassVar[float] = 0.0  # type: ignore[misc]
    degree: ClassVar[None] = None  # type: ignore[misc]
    forgetting: ClassVar[float] = 0.0  # type: ignore[misc]
    shared: Literal["all", "nothing"] = setting("nothing", "Whether agents share one table")
