"""Three worlds in which agents meet, written for Mesa 3.3 and by hand for Numba.

Each program is a function of a seed and of settings named as in decisim. It makes one whole run,
and returns the final values of that world's `METRICS`.
"""

import math

import mesa
import numpy as np
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent
from numba import njit

METRICS = {
    "schelling": ("content", "similarity"),
    "wolf-sheep": ("final_population.sheep", "final_population.wolf"),
    "flocking": ("alignment", "neighbours"),
}
SHEEP_MEAL, WOLF_MEAL = 5, 13
COHESION, MATCHING, SEPARATION = 0.03, 0.05, 0.015


class Resident(CellAgent):
    def __init__(self, model, cell, colour):
        super().__init__(model)
        self.cell, self.colour = cell, colour

    def likeness(self):
        around = self.cell.get_neighborhood(self.model.radius)
        return [other.colour == self.colour for other in around.agents]

    def step(self):
        if sum(self.likeness()) < self.model.min_alike:
            self.cell = self.model.grid.select_random_empty_cell()


class Town(mesa.Model):
    def __init__(self, seed, size, agents, radius, min_alike):
        super().__init__(seed=seed)
        self.radius, self.min_alike = radius, min_alike
        self.grid = OrthogonalMooreGrid(size, capacity=1, random=self.random)
        for number, cell in enumerate(self.random.sample(self.grid.all_cells.cells, agents)):
            Resident(self, cell, number % 2)

    def step(self):
        self.agents.shuffle_do("step")


class Animal(CellAgent):
    def __init__(self, model, cell, energy, births):
        super().__init__(model)
        self.cell, self.energy, self.births = cell, energy, births

    def step(self):
        self.cell = self.cell.neighborhood.select_random_cell()
        self.energy += self.eat() - 1
        if self.energy < 0:
            self.remove()
        elif self.random.random() < self.births:
            self.energy /= 2
            type(self)(self.model, self.cell, self.energy, self.births)


class Sheep(Animal):
    def eat(self):
        model = self.model
        if model.ready[self.cell] > model.steps:
            return 0
        model.ready[self.cell] = model.steps + model.regrowth_time
        return SHEEP_MEAL


class Wolf(Animal):
    def eat(self):
        prey = [other for other in self.cell.agents if isinstance(other, Sheep)]
        if not prey:
            return 0
        self.random.choice(prey).remove()
        return WOLF_MEAL


class Pasture(mesa.Model):
    """Grass is the step at which a cell is ready, which is quicker than an agent in each cell."""

    def __init__(self, seed, size, sheep, wolves, regrowth_time, sheep_births, wolf_births):
        super().__init__(seed=seed)
        self.regrowth_time = regrowth_time
        self.grid = OrthogonalMooreGrid(size, random=self.random)
        self.ready = {
            cell: 0 if self.random.random() < 0.5 else self.random.randint(2, regrowth_time + 1)
            for cell in self.grid.all_cells
        }
        for kind, count, meal, births in (
            (Sheep, sheep, SHEEP_MEAL, sheep_births),
            (Wolf, wolves, WOLF_MEAL, wolf_births),
        ):
            for _ in range(count):
                cell = self.grid.all_cells.select_random_cell()
                kind(self, cell, self.random.randint(1, 2 * meal), births)

    def step(self):
        self.agents_by_type[Sheep].shuffle_do("step")
        self.agents_by_type[Wolf].shuffle_do("step")


class Bird(ContinuousSpaceAgent):
    def __init__(self, model):
        super().__init__(model.sky, model)
        self.position = model.rng.uniform(0, model.extent, 2)
        heading = self.random.uniform(0, 2 * math.pi)
        self.velocity = np.array([math.cos(heading), math.sin(heading)])

    def step(self):
        flock, distances = self.get_neighbors_in_radius(self.model.vision)
        if flock:
            offsets = self.space.calculate_difference_vector(self.position, agents=flock)
            pull = (COHESION - SEPARATION * (distances < 1)) @ offsets
            flow = np.sum([other.velocity for other in flock], axis=0)
            velocity = self.velocity + (pull + MATCHING * flow) / len(flock)
            self.velocity = velocity / math.hypot(*velocity)
        self.position = self.position + self.velocity


class Sky(mesa.Model):
    def __init__(self, seed, agents, extent, vision):
        super().__init__(seed=seed)
        self.extent, self.vision = extent, vision
        bounds = [[0, extent], [0, extent]]
        self.sky = ContinuousSpace(bounds, torus=True, random=self.random, n_agents=agents)
        for _ in range(agents):
            Bird(self)

    def step(self):
        self.agents.shuffle_do("step")


def run_mesa(model_class, seed, steps, **parameters):
    model = model_class(seed, **parameters)
    for _ in range(steps):
        model.step()
    return model


def mesa_schelling(seed, settings):
    town = run_mesa(Town, seed, **settings)
    views = [resident.likeness() for resident in town.agents]
    content = np.mean([sum(view) >= town.min_alike for view in views])
    return content, np.mean([sum(view) / len(view) for view in views if view])


def mesa_wolf_sheep(seed, settings):
    animals = run_mesa(Pasture, seed, **settings).agents_by_type
    return len(animals[Sheep]), len(animals[Wolf])


def mesa_flocking(seed, settings):
    sky = run_mesa(Sky, seed, **settings)
    seen = [len(bird.get_neighbors_in_radius(sky.vision)[0]) for bird in sky.agents]
    return math.hypot(*np.mean(sky.agents.get("velocity"), axis=0)), np.mean(seen)


compiled = njit(fastmath=True, error_model="numpy")
inlined = njit(fastmath=True, error_model="numpy", inline="always")


@inlined
def draw(stream):
    """SplitMix64's next state, and 32 random bits. Passed by value, it stays in a register."""
    stream += np.uint64(0x9E3779B97F4A7C15)
    bits = (stream ^ (stream >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return stream, np.int64(bits >> np.uint64(32))


@inlined
def below(stream, limit):
    stream, bits = draw(stream)
    return stream, (bits * limit) >> 32


@inlined
def at(index):
    """An unsigned index spares Numba's test for a negative one."""
    return np.uint64(index)


@compiled
def shuffle(stream, items, count):
    for last in range(count - 1, 0, -1):
        stream, other = below(stream, last + 1)
        items[at(last)], items[at(other)] = items[at(other)], items[at(last)]
    return stream


@inlined
def spread(counts, place, width, radius, change):
    for down in range(-radius, radius + 1):
        for across in range(-radius, radius + 1):
            counts[at(place + down * width + across)] += change


@compiled
def schelling(stream, steps, size, agents, radius, min_alike):
    """Each colour has a padded map of its members in reach, which only a move has to update."""
    columns, rows = size
    width = columns + 2 * radius
    area = width * (rows + 2 * radius)
    places = np.empty(rows * columns, np.int32)  # first the agents', and then the empty ones
    for row in range(rows):
        for column in range(columns):
            places[row * columns + column] = (row + radius) * width + column + radius
    stream = shuffle(stream, places, len(places))
    counts = np.zeros(2 * area, np.int16)
    for agent in range(agents):
        places[agent] += area * (agent % 2)  # An agent is its place on its colour's map.
        spread(counts, places[agent], width, radius, 1)
    for _ in range(steps):
        stream = shuffle(stream, places, agents)
        for agent in range(agents):
            place = places[at(agent)]
            if counts[at(place)] <= min_alike:  # It counts itself.
                stream, vacancy = below(stream, len(places) - agents)
                colour = area * (place >= area)
                places[agent] = places[agents + vacancy] + colour
                places[agents + vacancy] = place - colour
                spread(counts, place, width, radius, -1)
                spread(counts, places[agent], width, radius, 1)
    content, similarity, accompanied = 0, 0.0, 0
    for place in places[:agents]:
        alike, unlike = counts[place] - 1, counts[place - area if place >= area else place + area]
        content += alike >= min_alike
        if alike + unlike:
            similarity += alike / (alike + unlike)
            accompanied += 1
    return content / agents, similarity / accompanied


@compiled
def found_herd(stream, count, meal, cells):
    places, energies = np.empty(count, np.int32), np.empty(count)
    for animal in range(count):
        stream, cell = below(stream, len(cells))
        stream, energy = below(stream, 2 * meal)
        places[animal], energies[animal] = cells[cell], energy + 1
    return stream, places, energies


@inlined
def wander(stream, place, moves, inside):
    """A neighbouring cell, and 29 random bits that are left over."""
    while True:
        stream, bits = draw(stream)
        target = place + moves[at(bits & 7)]
        if inside[at(target)]:
            return stream, target, bits >> 3


@inlined
def take_any(stream, places, energies, left):
    """Takes one of the first `left` animals out, which shuffles them as they act."""
    stream, animal = below(stream, left)
    place, energy = places[at(animal)], energies[at(animal)]
    places[at(animal)], energies[at(animal)] = places[at(left - 1)], energies[at(left - 1)]
    return stream, place, energy


@inlined
def keep(places, energies, count, place, energy, bears):
    """Appends none, one or two animals, without a branch to mispredict."""
    places[at(count)] = places[at(count + 1)] = place
    energies[at(count)] = energies[at(count + 1)] = energy * (1 - 0.5 * bears)
    return count + (energy >= 0) * (1 + bears)


@compiled
def wolf_sheep(stream, steps, size, sheep, wolves, regrowth_time, sheep_births, wolf_births):
    columns, rows = size
    width = columns + 2
    moves = np.array([-width - 1, -width, 1 - width, -1, 1, width - 1, width, width + 1])
    padded = np.zeros((rows + 2, width), np.bool_)
    padded[1:-1, 1:-1] = True
    inside = padded.ravel()
    cells, ready = np.flatnonzero(inside), np.zeros(len(inside), np.int32)
    for cell in cells:
        stream, wait = below(stream, 2 * regrowth_time)
        ready[cell] = wait + 2 if wait < regrowth_time else 0
    stream, sheep_places, sheep_energies = found_herd(stream, sheep, SHEEP_MEAL, cells)
    stream, wolf_places, wolf_energies = found_herd(stream, wolves, WOLF_MEAL, cells)
    lamb_odds, cub_odds = int(sheep_births * 2**29), int(wolf_births * 2**29)
    first, herd = np.zeros(len(inside), np.int32), np.zeros(len(inside), np.int32)

    for tick in range(1, steps + 1):
        places, energies, count = np.empty(2 * sheep, np.int32), np.empty(2 * sheep), 0
        for left in range(sheep, 0, -1):
            stream, place, energy = take_any(stream, sheep_places, sheep_energies, left)
            stream, place, bits = wander(stream, place, moves, inside)
            eats = ready[at(place)] <= tick
            ready[at(place)] += eats * (tick + regrowth_time - ready[at(place)])
            energy += SHEEP_MEAL * eats - 1
            count = keep(places, energies, count, place, energy, bits < lamb_odds)
        sheep_places, sheep_energies, sheep = places, energies, count

        following = np.empty(sheep, np.int32)  # Each cell's sheep are a linked list.
        for animal in range(sheep):
            place = at(sheep_places[animal])
            following[animal], first[place] = first[place], animal
            herd[place] += 1

        places, energies, count = np.empty(2 * wolves, np.int32), np.empty(2 * wolves), 0
        for left in range(wolves, 0, -1):
            stream, place, energy = take_any(stream, wolf_places, wolf_energies, left)
            stream, place, bits = wander(stream, place, moves, inside)
            if herd[at(place)]:
                stream, rank = below(stream, herd[at(place)])
                prey = head = first[at(place)]
                for _ in range(rank):
                    prey = following[at(prey)]
                sheep_energies[at(prey)] = sheep_energies[at(head)]  # The head takes its place.
                sheep_energies[at(head)] = -1
                first[at(place)] = following[at(head)]
                herd[at(place)] -= 1
                energy += WOLF_MEAL
            count = keep(places, energies, count, place, energy - 1, bits < cub_odds)
        wolf_places, wolf_energies, wolves = places, energies, count

        count = 0
        for animal in range(sheep):
            place, energy = sheep_places[animal], sheep_energies[animal]
            herd[at(place)] = 0
            sheep_places[at(count)], sheep_energies[at(count)] = place, energy
            count += energy >= 0
        sheep = count
    return sheep, wolves


@inlined
def shortest(gap, extent):
    return gap - extent * np.rint(gap * (1 / extent))


@inlined
def look(birds, bird, begin, end, extent, vision, sums):
    """Adds the birds of a stretch that are in sight to a count and a pull."""
    seen, pull_x, pull_y = sums
    for other in range(at(begin), at(end)):
        dx = shortest(birds[0, other] - birds[0, at(bird)], extent)
        dy = shortest(birds[1, other] - birds[1, at(bird)], extent)
        square = dx * dx + dy * dy
        visible = 1.0 if square <= vision * vision else 0.0
        pull = COHESION - SEPARATION if square < 1 else COHESION
        seen += visible
        pull_x += visible * (pull * dx + MATCHING * birds[2, other])
        pull_y += visible * (pull * dy + MATCHING * birds[3, other])
    return seen, pull_x, pull_y


@compiled
def flocking(stream, steps, agents, extent, vision):
    """Birds are sorted into bins once a tick. A bin is wider than sight by one tick's flight."""
    side = int(extent / (vision + 1))
    if side < 3:
        raise ValueError("the sky must be at least three bins wide")
    birds, unsorted = np.empty((4, agents)), np.empty((4, agents))  # x, y, vx and vy
    for bird in range(agents):
        for field in range(3):
            stream, bits = draw(stream)
            birds[field, bird] = bits / 2**32 * (extent if field < 2 else 2 * math.pi)
        birds[2, bird], birds[3, bird] = math.cos(birds[2, bird]), math.sin(birds[2, bird])
    order, bins = np.arange(agents), np.empty(agents, np.int64)
    rows, columns = np.empty(agents, np.int64), np.empty(agents, np.int64)
    starts, neighbours = np.empty(side * side + 1, np.int64), 0.0

    for tick in range(steps + 1):  # The last pass only counts neighbours.
        birds, unsorted = unsorted, birds
        starts[:] = 0
        for bird in range(agents):
            column = min(int(unsorted[0, bird] * side / extent), side - 1)
            row = min(int(unsorted[1, bird] * side / extent), side - 1)
            bins[bird] = row << 32 | column
            starts[at(row * side + column)] += 1
        for cell in range(side * side):
            starts[cell + 1] += starts[cell]
        for bird in range(agents):
            row, column = bins[bird] >> 32, bins[bird] & 0xFFFFFFFF
            starts[at(row * side + column)] -= 1
            slot = at(starts[at(row * side + column)])
            rows[slot], columns[slot] = row, column
            for field in range(4):
                birds[field, slot] = unsorted[field, bird]

        stream = shuffle(stream, order, agents)
        for bird in order:
            vx, vy, column = birds[2, at(bird)], birds[3, at(bird)], columns[at(bird)]
            sums = (-1.0, -MATCHING * vx, -MATCHING * vy)  # It will see itself.
            for row in range(rows[at(bird)] - 1, rows[at(bird)] + 2):
                base = side * (row + side * ((row < 0) - (row == side)))
                begin, end = base + max(column - 1, 0), base + min(column + 2, side)
                sums = look(birds, bird, starts[at(begin)], starts[at(end)], extent, vision, sums)
                if column == 0 or column == side - 1:
                    far = base + side - 1 - column
                    sums = look(birds, bird, starts[far], starts[far + 1], extent, vision, sums)
            seen, pull_x, pull_y = sums
            if tick == steps:
                neighbours += seen
                continue
            vx, vy = vx * max(seen, 1) + pull_x, vy * max(seen, 1) + pull_y
            scale = 1 / math.sqrt(vx * vx + vy * vy)
            for field, speed in enumerate((vx * scale, vy * scale)):
                place = birds[field, at(bird)] + speed
                birds[field, at(bird)] = place - extent * np.floor(place * (1 / extent))
                birds[field + 2, at(bird)] = speed
    return math.hypot(birds[2].mean(), birds[3].mean()), neighbours / agents


def by_hand(program):
    return lambda seed, settings: program(np.uint64(seed), **settings)


MESA = {"schelling": mesa_schelling, "wolf-sheep": mesa_wolf_sheep, "flocking": mesa_flocking}
NUMBA = {
    "schelling": by_hand(schelling),
    "wolf-sheep": by_hand(wolf_sheep),
    "flocking": by_hand(flocking),
}
