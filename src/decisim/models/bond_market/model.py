"""The savers, and the auctioneer who moves the price between their steps."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.fields import Integer, Interval
from decisim.core.market import Market
from decisim.core.outcome import Outcome
from decisim.core.presentation import Presentation
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.exact.solution import Solution
from decisim.models.bond_market import clearing, verdict
from decisim.models.economics import utility
from decisim.native import State, python_only

HIGH_INCOME, LOW_INCOME = 1.0, 0.1
STAYS_HIGH, TURNS_HIGH = 0.925, 0.5
SHARE_HIGH = TURNS_HIGH / (TURNS_HIGH + 1 - STAYS_HIGH)
MEAN_INCOME = SHARE_HIGH * HIGH_INCOME + (1 - SHARE_HIGH) * LOW_INCOME
MAX_POINTS, _USUAL_POINTS = 10_000, 500
_FINE_SPACING = 0.055  # Wider steps start to move the price by over 0.0001.
_INSTALMENT = 0.2  # what a debtor beyond the limit must repay out of a high income
_WIDEST_SPACING = (HIGH_INCOME - LOW_INCOME) / 2
_LEAST_CONSUMPTION = _ROUNDING = 1e-9
_LASTING_SHARE = 0.04  # of the auctioneer's response, which stays in the price for good
_PRESSURE_STEPS = 50
_SAVERS_OWN = ("credit_limit", "risk_aversion", "discount", "asset_points", "max_price")


class BondMarket(Market):
    """Savers with risky incomes lend to each other, at a price that moves until it clears.

    The budget is c + q·a′ = a + e, and the action is a′, the bonds to hold next.
    """

    name = "bond-market"
    tracked: ClassVar[tuple[str, ...]] = ("asset_point",)
    indicators: ClassVar[tuple[str, ...]] = ("price", "excess_demand", "share_at_cap")
    _presentation: ClassVar[Presentation] = Presentation(
        headline={"price_gap": "lower", "mean_utility": "higher"},
        scales={"price_gap": "rational_price", "price_sd": "mean_price"},
        checks={
            "converged": "Such a run has no price, since the market did not settle and clear. "
            "Savers who borrow at any price drive it to its floor, and price_at_limit is then 1. "
            "Learners need longer, as in -m aco:planning=5 --steps 20000.",
            "not cap_binds": "The asset cap binds, so it moves this price. Raise max_assets.",
        },
        series=("price", "excess_demand"),
        minor=("reward", "mean_asset_point", "share_at_cap"),
        paths={"price": "rational_price", "excess_demand": 0},
        wealth="assets",
        mechanisms=("rational", "greedy", "aco:planning=5"),
    )

    agents: int = 1000
    credit_limit: float = setting(2.0, "The most that a saver may owe", gt=0, le=1000)
    risk_aversion: float = setting(1.5, "Relative risk aversion (σ)", ge=0, le=20)
    discount: float = setting(0.99322, "Weight of the next period's utility (β)", gt=0, lt=1)
    max_assets: float | None = setting(
        None, "The top of the asset grid; high enough not to bind if none", gt=0, le=10_000
    )
    max_debt: float | None = setting(
        None, "The debt at the bottom of the asset grid; credit_limit if none", gt=0, le=1000
    )
    asset_points: int | None = setting(
        None, "Points on the asset grid; if none, 500, or more on a wide grid", ge=2, le=MAX_POINTS
    )
    learner_step: float = setting(
        0.2, "Gap between the holdings a learner picks from", ge=0, le=0.3
    )
    fixed_price: float | None = setting(
        None, "Hold the price here; the market need not clear", gt=0
    )
    first_price: float = setting(1.0, "The price at step 0", gt=0)
    max_price: float = setting(2.0, "The highest price that is tried", gt=1, le=1e6)
    adjustment: float = setting(0.01, "Rise in price for each unit of excess demand", gt=0, le=1)

    def setup(self) -> None:
        self.bottom = -(self.max_debt or self.credit_limit)
        self.top = self.max_assets or self._ample_cap(-self.bottom)
        fine_enough = math.ceil((self.top - self.bottom) / _FINE_SPACING)
        self.points = self.asset_points or min(max(_USUAL_POINTS, fine_enough), MAX_POINTS)
        self.spacing = (self.top - self.bottom) / (self.points - 1)
        self.density = 1 / self.spacing
        self.assets = np.linspace(self.bottom, self.top, self.points)
        self.choices = round((self.top - self.bottom) / max(self.learner_step, self.spacing)) + 1
        self.choices = max(self.choices, 2)
        self.state = {
            "high_income": Integer(0, 1),
            "asset_point": Integer(0, self.points - 1),
        }
        self.actions = Interval(self.bottom, self.top, self.choices)
        self.observations = 2 * self.choices
        options = np.linspace(self.bottom, self.top, self.choices)
        self.first_point = self.point(options[np.abs(options).argmin()])
        # Any lower, and the interest on the deepest debt would take nearly all of a low income.
        self.min_price = max(1 + 0.9 * LOW_INCOME / self.bottom, 1 / self.max_price)
        self._check_ranges()
        self.price_grid = clearing.grid_of_prices(self)
        # Utility counted from here changes no preference, and brings values close to 0.
        self.insured_utility = utility(MEAN_INCOME, self.risk_aversion)
        self.floats = self.fixed_price is None
        # `price` is what the last step traded at, and `quote` what the next one will.
        self.price = self.quote = self.anchor = self.fixed_price or self.first_price
        self.excess_demand, self.share_at_cap = float(self.assets[self.first_point]), 0.0
        self.pressure = self.last_pressure = 0.0  # recent excess demand: now, and when last clear
        self.turns, self.traded_at = 0, -1.0
        self.last_shift = 0

    @python_only
    def _ample_cap(self, debt: float) -> float:
        """The richest savers' wealth grows with the limit squared, and as they mind risk less."""
        boldness = 1.5 / min(max(self.risk_aversion, 0.5), 1.5)
        return float(2 + boldness**1.5 * debt**2 / 2)

    @python_only
    def _check_ranges(self) -> None:
        if self.credit_limit > -self.bottom:
            raise InputError(
                f"{self.name}: the asset grid ends at a debt of {-self.bottom:g}, short of the "
                f"credit limit. Set max_debt={self.credit_limit:g} from the start."
            )
        if self.spacing > _WIDEST_SPACING:
            needed = math.ceil((self.top - self.bottom) / _WIDEST_SPACING) + 1
            raise InputError(
                f"{self.name}: grid steps of {self.spacing:.3g} are too large to save up for. "
                f"Set asset_points to {needed} or more, or lower max_assets."
            )
        given = "first_price" if self.fixed_price is None else "fixed_price"
        if not self.min_price <= getattr(self, given) <= self.max_price:
            raise InputError(
                f"{self.name}: {given} must be from {self.min_price:.6g}, where the deepest debtor "
                f"can just pay the interest, to max_price={self.max_price:g}."
            )

    def fixed_over(self, shifts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Savers keep their bonds, so one grid must reach the loosest credit limit of the run."""
        limits = [self.replace(changes).credit_limit for changes in [{}, *shifts]]
        debt = self.max_debt or max(limits)
        return {"max_debt": debt, "max_assets": self.max_assets or self._ample_cap(debt)}

    def continue_from(self, before: Self) -> None:
        super().continue_from(before)
        self.anchor = self.fixed_price or self.within_range(before.anchor)
        self.quote = self.fixed_price or self.within_range(before.quote)
        self.price, self.turns, self.last_shift = before.price, 0, int(before.sim_clock.now)

    def point(self, assets: float) -> int:
        """The nearest point of the grid."""
        return int((assets - self.bottom) * self.density + 0.5)

    def holding(self, point: int) -> float:
        return self.bottom + self.spacing * point

    def consumption(self, state: State, point: int, price: float) -> float:
        income = HIGH_INCOME if state.high_income else LOW_INCOME
        return self.holding(state.asset_point) + income - price * self.holding(point)

    def start(self, state: State, chance: Chance) -> None:
        state.high_income = int(chance.flip(SHARE_HIGH))
        state.asset_point = self.first_point

    def legal(self, state: State, action: float) -> bool:
        """After a shift, a debt may be beyond the limit. It must then be paid down."""
        point = self.point(action)
        paid_down = self.holding(state.asset_point) + state.high_income * _INSTALMENT
        within_limit = self.holding(point) >= min(-self.credit_limit, paid_down) - _ROUNDING
        return bool(
            within_limit and self.consumption(state, point, self.quote) > _LEAST_CONSUMPTION
        )

    def aggregate(self, actions: NDArray[np.float64], chance: Chance) -> None:
        demand, at_cap = 0.0, 0
        for action in actions:
            demand += self.holding(self.point(action))
            at_cap += self.point(action) == self.points - 1
        self.excess_demand, self.share_at_cap = demand / len(actions), at_cap / len(actions)
        self.price, self.traded_at = self.quote, self.sim_clock.now
        if self.floats:
            self._move_quote()

    def _move_quote(self) -> None:
        """Kesten's rule: when demand turns, the price has overshot, so move it less from then on.

        A turn within sampling noise does not count, or the price would freeze short of clearing.
        """
        self.pressure += (self.excess_demand - self.pressure) / _PRESSURE_STEPS
        if abs(self.pressure) > 1 / math.sqrt(self.agents):
            self.turns += self.pressure * self.last_pressure < 0
            self.last_pressure = self.pressure
        response = self.adjustment * self.excess_demand / (1 + self.turns / 2)
        self.anchor = self.within_range(self.anchor + _LASTING_SHARE * response)
        self.quote = self.within_range(self.anchor + response)

    def within_range(self, price: float) -> float:
        return min(max(price, self.min_price), self.max_price)

    def step(self, state: State, action: float, chance: Chance) -> Outcome:
        # A real step follows `aggregate`, which has moved the quote on. An imagined one does not.
        price = self.price if self.traded_at == self.sim_clock.now else self.quote
        point = self.point(action)
        consumption = self.consumption(state, point, price)
        state.asset_point = point
        state.high_income = int(chance.flip(STAYS_HIGH if state.high_income else TURNS_HIGH))
        return utility(consumption, self.risk_aversion) - self.insured_utility

    def observe(self, state: State) -> int:
        nearest = int(state.asset_point * (self.choices - 1) / (self.points - 1) + 0.5)
        return int(state.high_income * self.choices + nearest)

    @python_only
    def readable(self, columns: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """What the state's fields stand for."""
        income = np.where(columns["high_income"] == 1, HIGH_INCOME, LOW_INCOME)
        return {"income": income, "assets": self.assets[columns["asset_point"]]}

    @python_only
    def equilibrium(self) -> Solution:
        return clearing.equilibrium(self._savers(self.fixed_price))

    def equilibrium_price(self) -> float:
        return clearing.price_if_any(self._savers(None))

    def solved_prices(self) -> NDArray[np.float64]:
        return clearing.refined_grid(self._savers(self.fixed_price))

    def best_actions(self) -> NDArray[np.float64]:
        """The optimal action if a price were to last: (`solved_prices`, states)."""
        return clearing.best_actions(self._savers(self.fixed_price))

    @python_only
    def _savers(self, fixed_price: float | None) -> Self:
        """This market with every holding on offer, and with nothing left of the run so far."""
        settings = self.settings()
        for name in BondMarket.declared().keys() - _SAVERS_OWN:
            del settings[name]
        savers = type(self)(
            **settings | self.fixed_over([]), learner_step=0, fixed_price=fixed_price
        )
        return savers.build(debug=self.binding.interpreted)

    def metrics(self, series: Mapping[str, NDArray[np.float64]]) -> dict[str, float]:
        first = (self.last_shift + len(series["price"])) // 2
        late = {name: values[first:] for name, values in series.items()}
        found = verdict.judge(late, (self.min_price, self.max_price), self.floats)
        rational = self.equilibrium_price()
        found["price_gap"] = math.sqrt(np.mean((late["price"] - rational) ** 2))
        found["mean_assets"] = self.bottom + self.spacing * late["mean_asset_point"].mean()
        found["mean_utility"] = late["reward"].mean()
        return found | {"rational_price": rational}
