"""Birds that flock (after Reynolds 1987)."""

import math

import decisim as ds

COHESION, MATCHING, SEPARATION = 0.03, 0.05, 0.015


class Flocking(ds.World):
    """Birds turn and fly on. Each is rewarded for flying the way that those in sight do."""

    name = "flocking"
    turns = ds.Turns("sequential")
    shown = ds.Presentation(
        headline={"alignment": "higher"},
        series=["alignment"],
        mechanisms=["rule", "greedy", "random"],
        heading=("vx", "vy"),
    )

    agents: int = 200
    extent: float = ds.setting(100.0, "The side of the sky, which wraps round", gt=0, le=1e9)
    vision: float = ds.setting(5.0, "How far a bird sees", ge=0)

    def setup(self) -> None:
        self.sky = ds.Plane(self.extent, wrap=True, radius=self.vision)
        # Its velocity; the mean velocity of those in sight; and their mean pull on it.
        self.state = {n: ds.Real() for n in ("vx", "vy", "flow_x", "flow_y", "pull_x", "pull_y")}
        self.actions, self.observations = ds.Interval(-math.pi, math.pi, 17), 17  # a left turn

    def start(self, state: ds.State, chance: ds.Chance) -> None:
        heading = chance.uniform(0, 2 * math.pi)
        state.vx, state.vy = math.cos(heading), math.sin(heading)

    def perceive(self, state: ds.State, chance: ds.Chance) -> None:
        flow_x = flow_y = pull_x = pull_y = 0.0
        for other in (flock := self.sky.near(state, self.vision)):
            dx, dy = self.sky.offset(state, other)
            pull = COHESION - SEPARATION * (dx * dx + dy * dy < 1)
            flow_x, flow_y = flow_x + other.vx, flow_y + other.vy
            pull_x, pull_y = pull_x + pull * dx, pull_y + pull * dy
        share = 1 / max(len(flock), 1)
        state.flow_x, state.flow_y = share * flow_x, share * flow_y
        state.pull_x, state.pull_y = share * pull_x, share * pull_y

    def turn_to(self, state: ds.State, x: float, y: float) -> float:
        left, ahead = state.vx * y - state.vy * x, state.vx * x + state.vy * y
        return math.atan(left / ahead) if ahead > 0 else math.atan2(left, ahead)  # for speed

    def observe(self, state: ds.State) -> int:
        """The turn that is nearest to the flow, in sixteenths of a circle; 16 if it is alone."""
        if state.flow_x == state.flow_y == 0:
            return 16
        return round(self.turn_to(state, state.flow_x, state.flow_y) * 8 / math.pi) % 16

    def rule(self, state: ds.State, chance: ds.Chance) -> float:
        x = state.vx + state.pull_x + MATCHING * state.flow_x
        return self.turn_to(state, x, state.vy + state.pull_y + MATCHING * state.flow_y)

    def step(self, state: ds.State, action: float, chance: ds.Chance) -> ds.Outcome:
        cos, sin = math.cos(action), math.sin(action)
        state.vx, state.vy = cos * state.vx - sin * state.vy, sin * state.vx + cos * state.vy
        self.sky.move_by(state, state.vx, state.vy)
        return float(state.vx * state.flow_x + state.vy * state.flow_y)

    @ds.measure
    def alignment(self) -> float:
        birds = self.everyone()
        return math.hypot(sum(b.vx for b in birds), sum(b.vy for b in birds)) / max(len(birds), 1)

    @ds.measure(every=None)
    def neighbours(self) -> float:
        return ds.mean([len(self.sky.near(bird, self.vision)) for bird in self.everyone()])
