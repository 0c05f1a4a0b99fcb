"""What each mechanism earns, with its defaults, in each world that has a rule. Prints Markdown.

python benchmarks/worlds_by_mechanisms.py [crowds | planners] [WORLD ...]
"""

import sys

import polars as pl

import decisim as ds
from decisim.analysis.digits import with_margin

MECHANISMS = [
    "rule",
    "random",
    "greedy",
    "logit",
    "imitate",
    "satisfice",
    "ewa",
    "q-learning",
    "dyna-q",
    "aco",
]
CROWDS = {  # steps
    "schelling": 200,
    "wolf-sheep": 200,
    "flocking": 200,
    "sugarscape": 200,
    "epidemic": 200,
    "dilemma": 200,
    "bertrand": 10_000,
}
PLANNERS = {  # a tenth of them, steps, runs, and parameters
    "sheep": ("wolf-sheep", "sheep=rule*54+uct*6", 20, 20, {}),
    "wolf": ("wolf-sheep", "wolf=rule*36+uct*4", 20, 20, {}),
    "epidemic": ("epidemic", "rule*900+uct*100", 60, 6, {}),
    "schelling": ("schelling", "rule*900+uct*100", 10, 6, {}),
    "flocking": ("flocking", "rule*180+uct*20", 20, 6, {}),
    "sugarscape": ("sugarscape", "rule*360+uct*40", 30, 10, {}),
    "dilemma": ("dilemma", "rule*810+uct*90", 30, 10, {"size": "30x30"}),
    "bertrand": ("bertrand", "rule*9+uct*1", 30, 10, {}),
}


def with_error(values):
    values = values.drop_nans().drop_nulls()
    if len(values) < 2:
        return "–"
    return with_margin(values.mean(), values.mean() + values.std() / len(values) ** 0.5).replace(
        "-", "−"
    )


def crowds(worlds):
    print(
        "| |", " | ".join(f"`{world}`" for world in worlds), "|\n|---" + "|---" * len(worlds) + "|"
    )
    for mechanism in MECHANISMS:
        cells = []
        for world in worlds:
            size = {"size": "50x50"} if world == "dilemma" else {}
            runs = ds.run(world, mechanism, steps=CROWDS[world], runs=6, **size).runs
            cell = with_error(runs["total_reward" if world == "epidemic" else "mean_reward"])
            if world in ("wolf-sheep", "sugarscape"):
                lost = (runs["final_population"] == 0).sum()
                cell += (
                    f" ({runs['final_population'].mean():,.0f}{f'; {lost} died out' * (lost > 0)})"
                )
            cells.append(cell)
        print(f"| `{mechanism}` |", " | ".join(cells), "|", flush=True)


def planners(cases):
    print("| A tenth of | Steps × runs | `rule` | `uct` | Lead |\n|---|---|---|---|---|")
    for case in cases:
        world, mixed, steps, runs, parameters = PLANNERS[case]
        series = ds.run(world, mixed, steps=steps, runs=runs, **parameters).series.fill_nan(None)
        usual = f"{case}=rule" if world == "wolf-sheep" else "rule"

        def each_step(group):
            acting = pl.col(f"population.{group}").shift()
            return (pl.col(f"reward.{group}") * acting).sum() / acting.sum()

        means = series.group_by("run").agg(rule=each_step(usual), uct=each_step("uct"))
        cells = map(with_error, (means["rule"], means["uct"], means["uct"] - means["rule"]))
        print(f"| `{case}` | {steps} × {runs} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    table, *names = sys.argv[1:] or [""]
    if table != "planners":
        crowds(names or list(CROWDS))
    if table != "crowds":
        planners(names or list(PLANNERS))
