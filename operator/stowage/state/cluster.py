"""Everything known about the cluster, in one place for the plugins to read."""

import math
from collections.abc import Callable

from stowage.model.meta import Kind, Record
from stowage.model.node import NODES
from stowage.model.pod import Pod
from stowage.model.workloads import NAMESPACES
from stowage.state.devices import Devices
from stowage.state.domains import Domains
from stowage.state.earmarks import Earmarks
from stowage.state.ending import Ending
from stowage.state.feed import Feed
from stowage.state.gangs import Gangs
from stowage.state.holds import HeldNodes
from stowage.state.namespaces import Namespaces
from stowage.state.node_matching import NodeMatching
from stowage.state.nodes import Nodes
from stowage.state.nominations import Nominations
from stowage.state.occupancy import Occupancy
from stowage.state.outranked import Outranked
from stowage.state.pods import Pods
from stowage.state.promised_room import PromisedRoom
from stowage.state.replicas import Replicas
from stowage.state.revisions import Revisions
from stowage.state.shapes import Shapes
from stowage.state.spreading_nominees import SpreadingNominees
from stowage.state.storage import Storage
from stowage.state.stranding import Stranding
from stowage.state.supply import Supply
from stowage.state.table import Store, Table
from stowage.state.work import Work
from stowage.state.workloads import Workloads


class Cluster:
    def __init__(self) -> None:
        self.feed = feed = Feed()
        self.damaged = False
        """An update failed half way, so the parts below may disagree. The state must be built again."""
        self.work = Work()
        self.nodes = Nodes(feed, self.work)
        self.matching = NodeMatching(self.nodes)
        self.held = HeldNodes(self.nodes, feed)
        self.namespaces = Namespaces(feed)
        self.pods = Pods(self.nodes, self.namespaces, feed)
        self.pending: Table[Pod] = Table(feed.pending_changed.publish)
        """Every unbound pod, whichever scheduler it names, as the watch last showed it."""
        self.working_policies: set[str] = set()
        """The scheduler names whose pods we can judge."""
        self.daemon_room = PromisedRoom(self.nodes, feed)
        """Pending DaemonSet pods, each on the one node that it is meant for."""
        self.gang_room = PromisedRoom(self.nodes, feed)
        """Members of a gang that has waited too long, or whose bindings failed, on their kept nodes."""
        self.earmarks = Earmarks(feed)
        self.nominations = Nominations(
            self.nodes, feed, self.earmarks, self.daemon_room, self.working_policies
        )
        self.spreading_nominees = SpreadingNominees(self.nominations, feed)
        self.workloads = Workloads(feed)
        self.gangs = Gangs(feed)
        self.domains = Domains(self.nodes)
        self.ending = Ending(self.nodes, feed)
        self.storage = Storage(self.nodes, self.matching, feed)
        self.devices = Devices(self.nodes, self.matching, feed)
        self.replicas = Replicas(self.nodes, feed)
        self.outranked = Outranked(self.nodes, feed)
        self.supply = Supply(self.nodes, self.devices)
        self.occupancy = Occupancy(self.nodes, self.supply, self.pods.census, self.namespaces, feed)
        self.revisions = Revisions(self.nodes, self.workloads, self.replicas)
        self.shapes = Shapes(self.pods, self.supply, feed)
        self.stranding = Stranding(self.nodes, self.supply, self.shapes)
        self.stores: dict[Kind[Record], Store] = {
            NODES: self.nodes,
            NAMESPACES: self.namespaces,
            **self.workloads.stores,
            **self.gangs.stores,
            **self.storage.stores,
            **self.devices.stores,
        }
        """For every kind but pods and policies, which pass through the engine."""

    @property
    def promised_rooms(self) -> tuple[PromisedRoom, ...]:
        """Every store of room that is promised to pending pods."""
        return self.nominations, self.daemon_room, self.gang_room

    def update(self, change: Callable[[], object]) -> None:
        """Make a change that has several steps. If it fails, the state counts as damaged."""
        try:
            self.work.within(math.inf, change)
        except Exception:
            self.damaged = True
            raise
