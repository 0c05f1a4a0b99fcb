"""The words at the start of an agent's state, in a world where agents meet."""

HEADER = ("id", "_tag", "last_action", "last_reward", "_income")  # this tick's rewards so far
ID, TAG, LAST_ACTION, LAST_REWARD, INCOME = range(len(HEADER))
PLACE = len(HEADER)  # the first of the two words that say where it is

# A tag has a byte of flags, a byte for the kind, a byte for the group, and then the row.
REMOVED, FROZEN, WRITTEN = 1, 2, 4
LEAVING = 8  # It has died in its own synchronous step, which others must not see yet.
KIND_SHIFT, GROUP_SHIFT, ROW_SHIFT = 8, 16, 24
BYTE = 255
NO_GROUP = BYTE

IS_REMOVED = "this agent has been removed. Test `alive` before you use it again"
IS_FROZEN = (
    "in synchronous turns, other agents are as they were at the last tick, and cannot be changed. "
    "Let each agent change itself, or use other turns"
)
IS_NOBODY = "this is None and not an agent: it has been removed, or none was found"
NEEDS_MEETING = "this needs a world in which agents meet. Give it a space, kinds or a ds.Turns"
