"""Schelling's (1971) model of segregation."""

import decisim as ds


class Schelling(ds.World):
    """People of two colours move house until enough of their neighbours are like them."""

    name = "schelling"
    turns = ds.Turns("sequential")
    shown = ds.Presentation(
        headline={"content": "higher"},
        series=["reward"],
        minor=["population"],
        mechanisms=["rule", "q-learning", "random"],
        colour="colour",
        categories={"colour": ["blue", "red"], "content": ["no", "yes"]},
    )

    size: ds.Size = ds.setting((40, 40), "Columns and rows of the town")
    agents: int = 1000
    radius: int = ds.setting(1, "How many cells away a neighbour may live", ge=1, le=100)
    min_alike: int = ds.setting(3, "Like neighbours that make an agent content", ge=0)

    def setup(self) -> None:
        self.grid = ds.Grid(self.size, capacity=1)
        self.state = {"colour": ds.Integer(0, 1), "content": ds.Integer(0, 1)}
        self.actions, self.observations = ("stay", "move"), 2
        self.has_vacancies = self.agents < self.grid.rows * self.grid.columns

    def start(self, state: ds.State, chance: ds.Chance) -> None:
        state.colour = state.id % 2

    def near(self, state: ds.State, colour: int) -> int:
        return self.grid.count_near(state, self.radius, "colour", colour)

    def perceive(self, state: ds.State, chance: ds.Chance) -> None:
        state.content = self.near(state, state.colour) >= self.min_alike

    def observe(self, state: ds.State) -> int:
        return int(state.content)

    def legal(self, state: ds.State, action: int) -> bool:
        return action == 0 or self.has_vacancies

    def appeal(self, state: ds.State, action: int) -> float:
        return 0.5 if action else float(state.content)

    def rule(self, state: ds.State, chance: ds.Chance) -> int:
        return self.has_vacancies and not state.content

    def step(self, state: ds.State, action: int, chance: ds.Chance) -> ds.Outcome:
        if action:
            self.grid.move_to_empty(state, chance)
        return float(state.content)

    @ds.measure(every=None)
    def content(self) -> float:
        return ds.mean(self.near(a, a.colour) >= self.min_alike for a in self.everyone())

    @ds.measure(every=None)
    def similarity(self) -> float:
        counts = [(self.near(a, a.colour), self.near(a, 1 - a.colour)) for a in self.everyone()]
        return ds.mean(like / (like + unlike) for like, unlike in counts if like + unlike)
