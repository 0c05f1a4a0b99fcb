"""A public good among strangers: what four players give is multiplied, and shared equally.

decisim run examples/public_good.py:PublicGood -m rule -m ewa -m imitate --steps 50 --runs 5
"""

import decisim as ds

TOKENS, PLAYERS = 10, 4


class PublicGood(ds.Game):
    """The action is how many tokens to give. Giving none is always the best reply."""

    agents: int = 40
    multiplier: float = ds.setting(1.6, "What a token in the pot is worth to all four", ge=0)

    def setup(self):
        self.actions, self.strangers = TOKENS + 1, ds.Matching(PLAYERS)

    def payoff(self, state, action, others):
        pot = action + sum(other.last_action for other in others)
        return TOKENS - action + self.multiplier * pot / PLAYERS

    def rule(self, state, chance):
        """Give a little less than one's new partners last did, as most people do."""
        if self.tick == 1:
            return chance.integer(0, TOKENS)
        others = self.opponents(state)
        return chance.round(0.9 * sum(other.last_action for other in others) / max(len(others), 1))
