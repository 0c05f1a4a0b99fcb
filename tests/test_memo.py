from decisim.memo import Memo


def test_it_drops_the_oldest_and_keeps_the_newest():
    memo = Memo(most_bytes=100_000, most_items=100)
    for key in "abc":
        memo.put(key, key, 40_000)
    assert [memo.get(key) for key in "abc"] == [None, "b", "c"]
    memo.put("huge", "huge", 10**9)
    assert [memo.get(key) for key in ("c", "huge")] == [None, "huge"]
