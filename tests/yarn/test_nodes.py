"""NodeManagers as hosts, with no cluster."""

from dataclasses import replace
from itertools import permutations

import pytest

from rm_client.records import NOTHING, HostState
from rm_client.yarn.client import Node, NodeState
from rm_client.yarn.nodes import NodeMap
from tests.yarn.applications import mib

RUNNING = Node("a", 8041, "/rack", NodeState.RUNNING, mib(4096), NOTHING, frozenset())


@pytest.mark.parametrize(
    "reports", list(permutations([RUNNING, replace(RUNNING, state=NodeState.SHUTDOWN)]))
)
def test_a_node_that_has_restarted_between_two_calls_is_up(reports):
    [change] = NodeMap(None, named_with_port=False, counts_cores=False).update(reports)
    assert change.state is HostState.UP
