"""The parts that learners are put together from. Subclass one, or write another like it."""

from decisim.mechanisms.learners.backups import ExpectedBackup, SampledBackup
from decisim.mechanisms.learners.counts import Counts, DrawnCounts
from decisim.mechanisms.learners.exploration import EpsilonGreedy, Optimistic, Softmax
from decisim.mechanisms.learners.grid_values import GridValues
from decisim.mechanisms.learners.labelled import Labelled
from decisim.mechanisms.learners.legal import LegalActions
from decisim.mechanisms.learners.pheromone import PheromoneMemory
from decisim.mechanisms.learners.replay import Replay, ReplayBackup
from decisim.mechanisms.learners.values import LeastSquaresValues, ValueTable

__all__ = [
    "Counts",
    "DrawnCounts",
    "EpsilonGreedy",
    "ExpectedBackup",
    "GridValues",
    "Labelled",
    "LeastSquaresValues",
    "LegalActions",
    "Optimistic",
    "PheromoneMemory",
    "Replay",
    "ReplayBackup",
    "SampledBackup",
    "Softmax",
    "ValueTable",
]
