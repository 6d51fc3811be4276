"""The three deployments and the faults of their servers. These block, so they run in a thread.

A fault that may lose confirmed writes says which in `fault.risk`. Nothing else is ever excused.
"""

from contextlib import suppress
from time import monotonic, sleep

from redis import ResponseError
from redis.crc import key_slot

from tests.chaos.history import ALL_NAMES, Risk
from tests.support.servers import HOST, Server, wait_for
from tests.support.topologies import SERVICE, Cluster, SentinelGroup, replication

DEMOTED_MASTER_GRANTS_FOR = 0.75


class Standalone:
    topology = "standalone"

    def __init__(self):
        self.group = Server()
        self.servers = self.entrances = [self.group]

    @property
    def route(self):
        return {"topology": self.topology, "ports": [server.port for server in self.entrances]}

    def upheavals(self):
        """The faults that replace a master."""
        return [self.restart_empty]

    def upsets(self):
        return [self.flush_scripts, self.kill_connections, self.stall_master]

    def heal(self):
        """Return once the deployment is whole again."""

    def flush_scripts(self, rng, fault):
        for master in self.group.masters():
            master.admin.script_flush()

    def kill_connections(self, rng, fault):
        self._master(rng).admin.client_kill_filter(_type=rng.choice(["normal", "pubsub"]))

    def stall_master(self, rng, fault):
        stall(self._master(rng), rng.uniform(0.05, 0.5))

    def restart_empty(self, rng, fault):
        master = self._master(rng)
        names = [name for name in ALL_NAMES if self.group.master_of(name) is master]
        master.kill()
        fault.risk = Risk.wipe(names, monotonic())
        sleep(rng.uniform(0, 0.3))
        master.start()
        self.heal()
        if master not in self.group.masters():  # it was slow to return, and was replaced after all
            fault.risk.until = monotonic()

    def _master(self, rng):
        return self.group.master_of(rng.choice(ALL_NAMES))


class Replicated(Standalone):
    def upheavals(self):
        return [self.failover_by_crash, self.failover_by_freeze, self.restart_empty]

    def upsets(self):
        return [*super().upsets(), self.stall_replica, self.restart_replica]

    def heal(self):
        self.group.wait_healthy()

    def stall_replica(self, rng, fault):
        stall(self._replica(rng), rng.uniform(0.1, 0.8))

    def restart_replica(self, rng, fault):
        self._replica(rng).restart()

    def failover_by_crash(self, rng, fault):
        self._replace(self._master(rng), Server.kill, Server.start)

    def failover_by_freeze(self, rng, fault):
        """The old master wakes with its clients' commands waiting, and still thinks it rules."""
        self._replace(self._master(rng), Server.pause, Server.resume)

    def _replace(self, master, stop, bring_back):
        replicas = self.group.replicas_of(master)
        stop(master)
        wait_for(lambda: any(map(self._has_taken_over, replicas)), "a promotion")
        bring_back(master)

    def _has_taken_over(self, replica):
        return replication(replica)["role"] == "master"

    def _replica(self, rng):
        return rng.choice(self.group.replicas_of(self._master(rng)))


class Sentinel(Replicated):
    topology = "sentinel"

    def __init__(self):
        self.group = SentinelGroup()
        self.entrances = self.group.sentinels
        self.servers = self.group.servers + self.group.sentinels

    def upheavals(self):
        return [*super().upheavals(), *2 * [self.failover_on_request]]

    def upsets(self):
        return [*super().upsets(), self.restart_sentinel]

    def heal(self):
        """Sentinel would take another 8 s to tell a former master to follow the new one."""
        wait_for(self._all_follow, "Sentinel to settle", timeout=60)
        super().heal()

    def restart_sentinel(self, rng, fault):
        rng.choice(self.group.sentinels).restart()

    def failover_on_request(self, rng, fault):
        """The old master runs on, and the replica that was not promoted can confirm its grants."""
        self.group.fail_over()
        until = monotonic() + DEMOTED_MASTER_GRANTS_FOR
        fault.risk = Risk(ALL_NAMES, at=fault.start, since=fault.start, until=until)
        sleep(rng.uniform(0, 2))

    def _has_taken_over(self, replica):
        return self.group.master is replica

    def _all_follow(self):
        sleep(0.05)
        master, sentinels = self.group.master, [each.admin for each in self.group.sentinels]
        for sentinel in sentinels:
            with suppress(ResponseError):  # before Redis 7 it looks only every 10 s
                sentinel.execute_command("SENTINEL", "DEBUG", "INFO-PERIOD", 500)
            state = sentinel.sentinel_masters()[SERVICE]
            if (state["port"], state["flags"]) != (master.port, "master"):
                return False
        for server in self.group.servers:
            if server is not master and replication(server)["role"] == "master":
                server.admin.replicaof(HOST, master.port)
                server.admin.config_rewrite()
        # A Sentinel that still takes a replica for an old master would undo its next promotion.
        replicas = [state for each in sentinels for state in each.sentinel_slaves(SERVICE)]
        return all(state["role-reported"] == "slave" for state in replicas)


class Sharded(Replicated):
    topology = "cluster"

    def __init__(self):
        self.group = Cluster(node_timeout_ms=1500)
        self.servers = self.entrances = self.group.servers

    def upheavals(self):
        planned = [self.failover_graceful, self.failover_forced, self.failover_by_takeover]
        return [*super().upheavals(), *planned]

    def upsets(self):
        return [*super().upsets(), *4 * [self.move_slot]]

    def failover_graceful(self, rng, fault):
        self._promote(rng)

    def failover_forced(self, rng, fault):
        self._promote(rng, "FORCE")

    def failover_by_takeover(self, rng, fault):
        self._promote(rng, "TAKEOVER")

    def move_slot(self, rng, fault):
        """Key by key, with rests, so that calls meet ASK and TRYAGAIN as well as MOVED."""
        cluster, slot = self.group, key_slot(rng.choice(ALL_NAMES).encode())
        source = cluster.master_of_slot(slot)
        destination = rng.choice([master for master in cluster.masters() if master is not source])
        cluster.begin_move(slot, destination)
        sleep(rng.uniform(0, 0.3))
        keys = sorted(source.admin.execute_command("cluster", "GETKEYSINSLOT", slot, 100))
        for key in rng.sample(keys, len(keys)):
            source.admin.migrate(HOST, destination.port, [key], 0, 5000)
            sleep(rng.uniform(0, 0.1))
        cluster.finish_move(slot, source, destination)

    def _promote(self, rng, *manner):
        replica = self._replica(rng)

        def promoted():
            """An election that comes too soon after the last is dropped, so ask until it works."""
            with suppress(ResponseError):
                replica.admin.execute_command("cluster", "FAILOVER", *manner)
            with suppress(TimeoutError):
                return wait_for(lambda: self._has_taken_over(replica), "an election", timeout=6)

        wait_for(promoted, "the promotion")


def stall(server, seconds):
    server.pause()
    sleep(seconds)
    server.resume()


STAGES = {stage.topology: stage for stage in (Standalone, Sentinel, Sharded)}
