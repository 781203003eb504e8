"""The ask table, in virtual time, against a model of the RM's."""

import random
import sys
from collections import Counter

import pytest

from rm_client.records import Ask
from rm_client.yarn.asks import ANY, NAMED_KEYS, ROWS_PER_CALL, VERSIONS, AskTable
from tests.yarn.applications import mib
from tests.yarn.rm_table import RmTable


def new_table():
    return AskTable(None, lambda host: "/rack")


def counts(rows):
    """By each key's first ask."""
    totals = [row for row in rows if row.resource_name == ANY]
    return {row.allocation_request_id // VERSIONS: row.num_containers for row in totals}


def test_a_stuck_large_ask_stands_most_of_the_time_however_many_small_ones_are_stuck():
    table, standing, stood = new_table(), 0, 0
    table.add(Ask(100, mib(4096)), 0)
    for now in range(330):
        if now < 32 and now % 4 == 0:
            table.add(Ask(now, mib(128), "full-host"), now)
        standing = counts(table.changes(now)).get(100, standing)
        stood += standing and now >= 60
    assert stood == 270 * 26 / 30


def test_asks_that_are_alike_share_a_key_whose_count_is_sent_once():
    table = new_table()
    for id in range(9000):
        table.add(Ask(id, mib(128), [None, "a", "b"][id % 3]), 0)
    assert counts(table.changes(0)) == {0: 3000, 1: 3000, 2: 3000}
    assert [table.granted(VERSIONS, 0, "a") for _ in range(2)] == [1, 4]  # in that call's reply
    assert not table.changes(0)
    table.cancel(0)
    table.add(Ask(9000, mib(128)), 0)
    assert not table.changes(0)


def test_many_hosts_share_a_few_keys_which_are_sent_a_few_at_a_time():
    table = new_table()
    for id in range(10_000):
        table.add(Ask(id, mib(128), f"host-{id}"), 0)
    calls = list(iter(lambda: table.changes(0), []))
    keys = counts(row for rows in calls for row in rows)
    assert (len(keys), sum(keys.values())) == (NAMED_KEYS, 10_000)
    assert max(map(len, calls)) < 1.2 * ROWS_PER_CALL


def test_a_refused_size_waits_and_takes_no_other_with_it():
    table = new_table()
    table.add(Ask(1, mib(128)), 0)
    table.add(Ask(2, mib(2**20)), 0)
    table.changes(0)
    table.refused(until=10)
    assert counts(table.changes(0)) == {1: 1, 2: 0}
    assert not table.changes(9)
    assert counts(table.changes(10)) == {2: 1}


def test_an_earlier_masters_key_is_withdrawn_at_its_first_grant():
    table = new_table()
    assert table.granted(7, 128, "a") is None
    [row] = table.changes(0)
    assert (row.allocation_request_id, row.priority.priority, row.num_containers) == (7, 128, 0)


@pytest.mark.parametrize("now", [5, 30], ids=["all stand", "the large are aside"])
def test_the_work_for_an_event_or_a_call_does_not_grow_with_the_asks(now):
    def steps(asks):
        table, taken = new_table(), Counter()
        for id in range(asks):
            table.add(Ask(id, mib(128 << id % 2), f"host-{id % 10}"), 0)
        while table.changes(now):
            pass

        def trace(frame, event, argument):
            taken[event] += 1
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        table.add(Ask(asks, mib(128), "new"), 0)
        table.cancel(2)
        table.granted(4 * VERSIONS, 0, "host-4")
        seen = counts(table.changes(now)), table.oldest, table.above_headroom, table.behind
        sys.settrace(before)
        assert seen == ({asks: 1, 2: asks // 10 - 1}, 0, False, False)
        return taken

    assert steps(30) == steps(2000)


def test_a_surplus_on_one_host_does_not_use_up_the_count_of_another(monkeypatch):
    monkeypatch.setattr("rm_client.yarn.asks.NAMED_KEYS", 1)
    table, rm = new_table(), RmTable({"a": "/rack", "b": "/rack"})

    def ask(id, host):
        table.add(Ask(id, mib(128), host), 0)
        for _ in range(2):
            rm.update(table.changes(0))

    def grant(host):
        rm.grant(key, host)
        answered = table.granted(*key, host)
        rm.update(table.changes(0))
        return answered

    ask(1, "a")
    [key] = rm.keys
    rm.grant(key, "a")  # which dies uncollected, and is reinstated on top of our next count
    ask(2, "b")
    rm.reinstate(key, "a")
    assert grant("a") == 1
    ask(3, "b")
    assert grant("a") is None
    assert rm.keys[key][ANY] == rm.keys[key]["/rack"] == 2


class Run:
    """Random asks against an RM that grants between any two of our steps."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rm = RmTable({f"host-{number}": f"/rack-{number % 3 // 2}" for number in range(4)})
        self.table = AskTable(None, self.rm.racks.get)
        self.asked, self.waiting, self.answered, self.sizes = [], {}, set(), {}
        self.now, self.reply = 0, None

    def ask(self):
        size = mib(self.random.choice([128, 128, 128, 256]))
        ask = Ask(len(self.asked), size, self.random.choice([None, *self.rm.racks]))
        self.asked.append(ask)
        self.waiting[ask.id] = ask
        self.table.add(ask, self.now)

    def cancel(self):
        if self.waiting:
            self.table.cancel(self.waiting.pop(self.random.choice(list(self.waiting))).id)

    def wait(self):
        self.now += self.random.uniform(0, 3)

    def grant(self):
        if offers := self.rm.offers():
            self.rm.grant(*self.random.choice(offers))

    def lose_grant(self):
        if self.rm.uncollected:
            self.rm.reinstate(*self.rm.uncollected.pop())

    def call(self, late=0.1):
        """Either half of one. The RM holds a grant back if it cannot resolve the host's name."""
        if self.reply is None:
            rows = self.table.changes(self.now)
            self.sizes |= {
                row.allocation_request_id: row.capability.memory
                for row in rows
                if row.num_containers
            }
            self.rm.update(rows)
            if self.random.random() < 0.3:
                self.grant()
            self.reply, self.rm.uncollected = self.rm.uncollected, []
            if self.reply and self.random.random() < late:
                self.rm.uncollected.append(self.reply.pop())
            return
        for (id, priority), host in self.reply:
            if (answered := self.table.granted(id, priority, host)) is not None:
                ask = self.asked[answered]
                assert ask.id not in self.answered
                assert ask.host in (None, host)
                assert ask.size == mib(self.sizes[id])
                self.answered.add(ask.id)
                self.waiting.pop(ask.id, None)
        self.reply = None

    def refuse(self):
        if self.reply is None:
            self.table.changes(self.now)
            self.table.refused(until=self.now + 2)

    def restart(self):
        self.rm, self.reply = RmTable(self.rm.racks), None
        self.table.forgotten()

    def move_host(self):
        host = self.random.choice(list(self.rm.racks))
        self.rm.racks[host] = self.random.choice(["/rack-0", "/rack-1", "/rack-2"])
        self.table.hosts_changed([host])

    def settle(self):
        """Every host has room from now on."""
        for _ in range(40):
            self.now += 1
            while self.rm.offers():
                self.grant()
            self.call(late=0)
            if not (
                self.waiting or self.reply is not None or self.rm.offers() or self.rm.uncollected
            ):
                return


WEIGHTS = {Run.ask: 6, Run.cancel: 2, Run.wait: 1, Run.grant: 6, Run.call: 10}
FAULTS = {Run.lose_grant: 2, Run.refuse: 1, Run.restart: 0.2, Run.move_host: 0.2}


def test_no_ask_is_lost_or_answered_twice_however_counts_cross_grants(monkeypatch):
    monkeypatch.setattr("rm_client.yarn.asks.NAMED_KEYS", 2)
    steps = WEIGHTS | FAULTS
    for seed in range(300):
        run = Run(seed)
        for step in run.random.choices(list(steps), steps.values(), k=80):
            step(run)
        run.settle()
        assert not run.waiting, seed
        assert not run.rm.offers(), seed
