"""The built-in names. Each module is imported only when its name is used."""

MODELS = {
    "forage": "decisim.models.forage.model:Forage",
    "mccall": "decisim.models.mccall:McCall",
    "huggett": "decisim.models.huggett:Huggett",
    "growth": "decisim.models.growth:Growth",
    "bus-engine": "decisim.models.bus_engine:BusEngine",
    "cobweb": "decisim.models.cobweb:Cobweb",
    "bond-market": "decisim.models.bond_market:BondMarket",
    "schelling": "decisim.models.schelling:Schelling",
    "wolf-sheep": "decisim.models.wolf_sheep:WolfSheep",
    "flocking": "decisim.models.flocking:Flocking",
    "sugarscape": "decisim.models.sugarscape:Sugarscape",
    "epidemic": "decisim.models.epidemic:Epidemic",
    "bertrand": "decisim.models.bertrand:Bertrand",
    "dilemma": "decisim.models.dilemma:Dilemma",
}

MECHANISMS = {
    "rule": "decisim.mechanisms.rules:OwnRule",
    "random": "decisim.mechanisms.rules:Random",
    "greedy": "decisim.mechanisms.rules:Greedy",
    "logit": "decisim.mechanisms.logit:Logit",
    "imitate": "decisim.mechanisms.imitate:Imitate",
    "lazy": "decisim.models.forage.lazy:Lazy",
    "uct": "decisim.mechanisms.uct.planner:UCT",
    "uct-2014": "decisim.models.forage.uct2014:UCT2014",
    "uct-rivals": "decisim.models.forage.rivals:UCTRivals",
    "uct-announce": "decisim.models.forage.rivals:UCTAnnounce",
    "q-learning": "decisim.mechanisms.learners.q_learning:QLearning",
    "q-learning-2020": "decisim.mechanisms.learners.q_learning:QLearning2020",
    "ewa": "decisim.mechanisms.learners.ewa:EWA",
    "satisfice": "decisim.mechanisms.learners.satisfice:Satisfice",
    "dyna-q": "decisim.mechanisms.learners.dyna:DynaQ",
    "dyna-q-plus": "decisim.mechanisms.learners.dyna:DynaQPlus",
    "aco-2023": "decisim.mechanisms.learners.aco2023:ACO2023",
    "aco": "decisim.mechanisms.learners.aco:ACO",
    "ant-system": "decisim.mechanisms.learners.ant_system:AntSystem",
    "policy": "decisim.adapters.policy:Policy",
    "mbpo": "decisim.neural.mbpo:MBPO",
    "rational": "decisim.mechanisms.rational:Rational",
    "adaptive": "decisim.mechanisms.expectations:Adaptive",
    "least-squares": "decisim.mechanisms.expectations:LeastSquares",
    "genetic": "decisim.mechanisms.genetic:Genetic",
}

# `prefix:rest` names a model that the function here makes from `rest`.
MODEL_FAMILIES = {"gym": "decisim.adapters.gym_model:from_gymnasium"}
