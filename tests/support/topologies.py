"""Groups of real servers. Like a `Server`, each has `spec`, `client`, `masters` and `master_of`."""

import redis.asyncio
from redis.crc import key_slot

from tests.support.servers import HOST, Server, require_binary, wait_for

SERVICE = "locks"
QUICK_SYNC = ("repl-diskless-sync no", "hz 50")


def target(spec, **settings):
    """What to give `LockClient` for a deployment's `spec`."""
    if "sentinels" not in spec:
        return spec["url"]
    sentinels = [(HOST, port) for port in spec["sentinels"]]
    return redis.asyncio.Sentinel(sentinels).master_for(SERVICE, **settings)


def replication(server):
    return server.admin.info("replication")


def online_replicas(server):
    rows = replication(server).values()
    return sum(isinstance(row, dict) and row.get("state") == "online" for row in rows)


class Group:
    def __init__(self, *arguments, **settings):
        require_binary()
        self.servers, self.sentinels = [], []
        try:
            self._build(*arguments, **settings)
            self.wait_healthy()
        except BaseException:
            self.close()
            raise

    def add(self, *options):
        self.servers.append(Server(*QUICK_SYNC, *options))
        return self.servers[-1]

    def at(self, port):
        return next(server for server in self.servers if server.port == int(port))

    def replicas_of(self, master):
        running = [server for server in self.servers if server.running]
        return [
            server for server in running if replication(server).get("master_port") == master.port
        ]

    def close(self):
        for server in self.sentinels + self.servers:
            server.close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class Replicated(Group):
    """A master with replicas, and nothing that would promote one."""

    def _build(self, replicas=1, options=()):
        master = self.add(*options)
        for _ in range(replicas):
            self.add(f"replicaof {HOST} {master.port}", *options)

    @property
    def master(self):
        return self.servers[0]

    @property
    def spec(self):
        return self.master.spec

    def client(self, **settings):
        return self.master.client(**settings)

    def masters(self):
        return [self.master]

    def master_of(self, key):
        return self.master

    def wait_healthy(self):
        wanted = len(self.servers) - 1
        wait_for(lambda: online_replicas(self.master) == wanted, "the replicas")


class SentinelGroup(Replicated):
    """A master, two replicas and three sentinels."""

    def _build(self, down_after_ms=1000, options=()):
        super()._build(2, options)
        first = self.servers[0]
        wait_for(lambda: online_replicas(first) == 2, "the replicas")
        for _ in range(3):
            sentinel = Server(
                f"sentinel monitor {SERVICE} {HOST} {first.port} 2",
                f"sentinel down-after-milliseconds {SERVICE} {down_after_ms}",
                f"sentinel failover-timeout {SERVICE} 3000",
                f"sentinel parallel-syncs {SERVICE} 2",
                sentinel=True,
            )
            self.sentinels.append(sentinel)

    @property
    def master(self):
        states = [s.admin.sentinel_masters()[SERVICE] for s in self.sentinels if s.running]
        return self.at(max(states, key=lambda state: state["config-epoch"])["port"])

    @property
    def spec(self):
        return {"sentinels": [sentinel.port for sentinel in self.sentinels]}

    def client(self, **settings):
        return target(self.spec, **settings)

    def fail_over(self):
        """Have Sentinel promote a replica while the master still runs. Returns the new master."""
        old = self.master
        command = ("SENTINEL FAILOVER", SERVICE)
        wait_for(lambda: self.sentinels[0].admin.execute_command(*command), "a fit replica")
        return self.wait_for_successor(old)

    def wait_for_successor(self, old):
        return wait_for(lambda: self.master is not old and self.master, "a new master")

    def wait_healthy(self):
        wait_for(self._healthy, "Sentinel to settle", timeout=60)

    def _healthy(self):
        master = self.master
        for sentinel in self.sentinels:
            state = sentinel.admin.sentinel_masters()[SERVICE]
            seen = state["port"], state["flags"], state["num-other-sentinels"], state["num-slaves"]
            if seen != (master.port, "master", 2, 2):
                return False
        return online_replicas(master) == 2


class Cluster(Group):
    """Three masters with a replica each."""

    def _build(self, node_timeout_ms=2000, options=()):
        settings = "cluster-enabled yes", f"cluster-node-timeout {node_timeout_ms}", *options
        # Left alone, a replica that has been cut off for a while refuses to be promoted.
        nodes = [self.add(*settings, "cluster-replica-validity-factor 0") for _ in range(6)]
        for number, node in enumerate(nodes):
            self._cluster(node, "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(nodes[:3]):
            slots = range(16384 * number // 3, 16384 * (number + 1) // 3)
            self._cluster(node, "ADDSLOTS", *slots)
        for number, node in enumerate(nodes):
            for other in nodes[:number]:
                self._cluster(node, "MEET", HOST, other.port)
        for master, replica in zip(nodes[:3], nodes[3:], strict=True):
            follow = (replica, "REPLICATE", self.node_id(master))
            wait_for(lambda follow=follow: self._cluster(*follow), "the nodes to meet")

    @property
    def spec(self):
        return self.servers[0].spec

    def client(self, **settings):
        nodes = [redis.asyncio.cluster.ClusterNode(HOST, server.port) for server in self.servers]
        return redis.asyncio.RedisCluster(startup_nodes=nodes, **settings)

    def masters(self):
        return list(dict.fromkeys(self.at(port) for _, _, port in self._ranges()))

    def master_of(self, key):
        return self.master_of_slot(key_slot(key.encode()))

    def master_of_slot(self, slot):
        return next(self.at(port) for first, last, port in self._ranges() if first <= slot <= last)

    def node_id(self, server):
        return self._cluster(server, "MYID")

    def fail_over(self, master, *manner):
        """Promote the master's replica; `manner` may be FORCE or TAKEOVER. Returns the replica."""
        replica = self.replicas_of(master)[0]
        self._cluster(replica, "FAILOVER", *manner)
        wait_for(lambda: replication(replica)["role"] == "master", "the promotion")
        return replica

    def begin_move(self, slot, destination):
        source = self.master_of_slot(slot)
        self._cluster(destination, "SETSLOT", slot, "IMPORTING", self.node_id(source))
        self._cluster(source, "SETSLOT", slot, "MIGRATING", self.node_id(destination))
        return source

    def move_keys(self, slot, source, destination):
        while keys := self._cluster(source, "GETKEYSINSLOT", slot, 1):
            source.admin.migrate(HOST, destination.port, keys, 0, 5000)

    def finish_move(self, slot, source, destination):
        self.move_keys(slot, source, destination)
        for node in dict.fromkeys([destination, source, *self.masters()]):
            self._cluster(node, "SETSLOT", slot, "NODE", self.node_id(destination))

    def move_slot(self, slot, destination):
        self.finish_move(slot, self.begin_move(slot, destination), destination)

    def wait_healthy(self):
        wait_for(self._healthy, "the cluster to settle", timeout=60)

    def _healthy(self):
        return (
            all(b"cluster_state:ok" in self._cluster(node, "INFO") for node in self.servers)
            and len({tuple(self._ranges(node)) for node in self.servers}) == 1
            and all(online_replicas(master) == 1 for master in self.masters())
        )

    def _ranges(self, witness=None):
        witness = witness or next(server for server in self.servers if server.running)
        return sorted((row[0], row[1], row[2][1]) for row in self._cluster(witness, "SLOTS"))

    @staticmethod
    def _cluster(node, *arguments):
        return node.admin.execute_command("cluster", *arguments)
