"""The label join, in blocks and across saves, beside its rules applied to one record at a time."""

from collections import Counter
from pathlib import Path

import numpy as np

from fuzz.choices import Choices, random_seeds
from streamreg.join import JoinCounts, LabelJoin
from streamreg.persist import read_document, write_document

PATH = Path("join.state")
SEEDS = random_seeds(20)


class OneAtATime:
    """The manual's table of what becomes of a record."""

    def __init__(self, timeout: float, room: int) -> None:
        self.timeout, self.room, self.now = timeout, room, 0
        self.pending, self.early, self.settled, self.counts = {}, {}, {}, Counter()

    def may_have_forgotten(self, id, time: float) -> bool:
        if id not in self.settled:
            return False
        _, since, place = self.settled[id]
        return time - since >= self.timeout or len(self.settled) - place >= self.room

    def add(self, is_row: bool, id, mark: float, time: float) -> list[tuple]:
        own, other = (self.pending, self.early) if is_row else (self.early, self.pending)
        self.now = time
        if id in other and time - other[id][1] > self.timeout:
            self.drop(other, id, "expired")
        if id in other:
            self.settle(id, "duplicate")
            self.counts["joined"] += 1
            return [(id, mark, other.pop(id)[0]) if is_row else (id, other.pop(id)[0], mark)]
        if id in own or id in self.settled:
            self.counts["repeated" if is_row else self.settled.get(id, ["duplicate"])[0]] += 1
        else:
            own[id] = mark, time
        return []

    def advance(self, now: float) -> JoinCounts:
        self.now = now
        for waiting in self.pending, self.early:
            for id, (_, time) in list(waiting.items()):
                if self.now - time > self.timeout:
                    self.drop(waiting, id, "expired")
            for id in list(waiting)[: -self.room]:
                self.drop(waiting, id, "evicted")
        return JoinCounts(**self.counts, pending=len(self.pending), early=len(self.early))

    def drop(self, waiting: dict, id, fate_of_row: str) -> None:
        del waiting[id]
        self.counts[fate_of_row if waiting is self.pending else "unmatched"] += 1
        if waiting is self.pending:
            self.settle(id, "late")

    def settle(self, id, fate_of_label: str) -> None:
        self.settled[id] = fate_of_label, self.now, len(self.settled)


def check(data: bytes) -> None:
    choose = Choices(data)
    timeout, room = choose.pick(np.inf, 0, 3, 20), choose.pick(1000, 1, 2, 6)
    join, rules, time = LabelJoin(timeout, room), OneAtATime(timeout, room), 0
    as_id = choose.pick(int, str, lambda n: (n, "é"))
    while choose:
        time += choose.pick(0, 0, 1, 1, 5)
        is_row, ids = choose.below(2), [as_id(choose.below(40)) for _ in range(choose.below(6))]
        ids = [id for id in ids if not rules.may_have_forgotten(id, time)]
        marks = choose.generator().random(len(ids))
        joined = (join.add_rows if is_row else join.add_labels)(ids, {"mark": marks}, time)
        sides = [side.get("mark", ()) for side in (joined.rows, joined.labels)]
        met = [rules.add(is_row, *record, time) for record in zip(ids, marks, strict=True)]
        assert list(zip(joined.ids, *sides, strict=True)) == [pair for one in met for pair in one]
        join.advance(time)
        assert join.counts == rules.advance(time)
        if choose.rarely():
            write_document(PATH, {"join": join})
            join = read_document(PATH)["join"]
