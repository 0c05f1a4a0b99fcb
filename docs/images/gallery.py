"""Makes the gallery's pictures."""

from pathlib import Path

import decisim as ds

SHOWN = {
    "schelling": (["rule", "q-learning"], {"steps": 12, "every": 1}),
    "wolf-sheep": (["rule", "sheep=aco"], {"steps": 60, "every": 4}),
    "flocking": (["rule", "greedy"], {"steps": 90, "every": 6}),
    "sugarscape": (["rule", "random"], {"steps": 30, "every": 2}),
    "epidemic": (["rule", "random"], {"steps": 45, "every": 3, "agents": 300}),
}

for world, (mechanisms, options) in SHOWN.items():
    path = Path(__file__).with_name(f"{world}.gif")
    ds.animate(world, mechanisms, path, fps=3, overwrite=True, **options)
