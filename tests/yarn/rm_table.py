"""The RM's table of one application's asks, as AppSchedulingInfo and its allocators keep it."""

from collections import Counter

from rm_client.yarn.asks import ANY


class RmTable:
    def __init__(self, racks):
        self.racks = racks  # by host
        self.keys = {}  # by id and priority: the count in each row
        self.strict = set()  # the keys that take only the hosts that they name
        self.uncollected = []  # a key and a host for each grant

    def update(self, rows):
        """Rows overwrite one by one, and those that are not sent stay."""
        for row in rows:
            key = row.allocation_request_id, row.priority.priority
            self._rows(key)[row.resource_name] = row.num_containers
            if row.resource_name == ANY and not row.num_containers:
                del self.keys[key]
            elif not row.relax_locality:
                self.strict.add(key)

    def offers(self):
        """Every grant that it could make now."""
        return [
            (key, host)
            for key, rows in self.keys.items()
            for host in self.racks
            if all(rows[name] > 0 for name in self._names(key, host))
        ]

    def grant(self, key, host):
        self.keys[key].subtract(self._names(key, host))
        self.uncollected.append((key, host))

    def reinstate(self, key, host):
        """The ask of a container that has died uncollected, even if its key has been withdrawn."""
        self._rows(key).update(self._names(key, host))

    def _rows(self, key):
        return self.keys.setdefault(key, Counter())

    def _names(self, key, host):
        return [host, self.racks[host], ANY] if key in self.strict else [ANY]
