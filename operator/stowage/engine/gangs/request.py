"""What a gang asks for now: which of its members are to be placed, and how many of them together."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from stowage.model.gangs import GANG_SIZE, LEADER_WORKER_GROUP, REQUIRED_TOPOLOGY, GangId, Source, Topology
from stowage.model.pod import Pod
from stowage.model.pod_groups import PodGroup
from stowage.plugins.profile import Profile
from stowage.state.cluster import Cluster
from stowage.state.gangs import Gang

WaitingReason = Literal["Incomplete", "Unschedulable", "Reserving", "Preempting", "SchedulerError"]
Places = list[tuple[Pod, str]]
"""Members, each with a node's name."""

_JOB_SET_UID = "jobset.sigs.k8s.io/jobset-uid"
_JOB_SET_RESTART = "jobset.sigs.k8s.io/restart-attempt"


class Request(NamedTuple):
    id: GangId
    size: int
    members: list[Pod]
    """The pending members that we may place."""
    needed: int
    """How many of them must be placed together, or else none is. Any more are placed if they fit."""
    topology: Topology
    running: list[Pod]
    """The members that have a node and are staying on it."""
    has_started: bool
    """Some of its members are running or have succeeded."""
    anchors: list[str]
    """The nodes of those members. Later members go into the same topology domains."""
    profiles: Mapping[str, Profile]
    group: PodGroup | None
    expects_more: bool = False
    """The gang has started and is short of members. They may be about to arrive, or may never."""

    @property
    def name(self) -> str:
        return self.id.key

    @property
    def priority(self) -> int:
        """A gang evicts only the pods that each of its members outranks."""
        if self.group and self.group.priority is not None:
            return self.group.priority
        return min(member.priority for member in (*self.members, *self.running))

    @property
    def is_surplus(self) -> bool:
        """The gang has its size already, and these members are beyond it."""
        return len(self.running) >= self.size

    @property
    def profile(self) -> Profile:
        """The policy whose settings hold for the gang as a whole."""
        return self.profiles[self.members[0].scheduler_name]


class NotReady(Exception):
    """The gang cannot be searched for yet. The message is for its members' conditions."""

    def __init__(self, message: str, reason: WaitingReason) -> None:
        super().__init__(message)
        self.message, self.reason = message, reason


def reason_on_pods(reason: WaitingReason) -> Literal["Unschedulable", "SchedulerError"]:
    """Every reason but an error is `Unschedulable` on the pods, which is what autoscalers act on."""
    return "SchedulerError" if reason == "SchedulerError" else "Unschedulable"


def request_of(
    cluster: Cluster, gang: Gang, profiles: Mapping[str, Profile], is_staying: Callable[[Pod], bool]
) -> Request:
    """Raises `NotReady`. The gang must have a pending member that is ours, ungated and not yet placed."""
    unplaced = gang.unplaced()
    members = [pod for pod in unplaced if pod.scheduler_name in profiles and not pod.gates]
    group = cluster.gangs.group(gang.id)
    size, topology = _declared(cluster, gang.id, group, members)
    running = [pod for pod in gang.placed.values() if is_staying(pod)]
    request = Request(
        gang.id,
        size,
        members,
        max(size - len(running), 1),
        topology,
        running,
        bool(running),
        _anchors(cluster, running, topology),
        profiles,
        group,
    )
    if len(members) >= request.needed:
        return request

    succeeded = _succeeded(gang, request)
    exist = len(running) + len(succeeded) + len(members)
    # Members that are leaving or gated will be replaced or let go, and must be placed with the others.
    more_to_come = len(running) < len(gang.placed) or len(members) < len(unplaced)
    if not (running or succeeded) or (exist < size and more_to_come):
        raise NotReady(_incomplete(cluster, request, unplaced, exist), "Incomplete")
    anchors = request.anchors or _anchors(cluster, succeeded, topology)
    return request._replace(
        needed=len(members), has_started=True, anchors=anchors, expects_more=exist != size
    )


def _anchors(cluster: Cluster, members: list[Pod], topology: Topology) -> list[str]:
    """A launcher that need not be in the required domain does not decide which domain that is."""
    if topology.required:
        members = [pod for pod in members if cluster.gangs.topology(pod).required]
    return [pod.node_name for pod in members]


def _succeeded(gang: Gang, request: Request) -> list[Pod]:
    """The members that have done their part, without those of an earlier job that had the same gang name.

    The successes of the present members' own jobs always count. Any others may belong to another controller
    of this gang, or to an earlier job. They count only if they are too few to be a whole run, and the present
    members can be replacements: their job has had a member finish, or they have no controller to tell by.
    """
    jobs = {_job_of(pod) for pod in (*request.members, *request.running)}
    finished = [pod for key, pod in gang.finished.items() if key not in gang.placed]
    succeeded = [pod for pod in finished if pod.phase == "Succeeded"]
    own = [pod for pod in succeeded if pod.controller and _job_of(pod) in jobs]
    may_be_replacements = None in jobs or any(_job_of(pod) in jobs for pod in finished)
    return succeeded if may_be_replacements and len(succeeded) - len(own) < request.size else own


def _job_of(pod: Pod) -> object:
    """The Jobs of one run of a JobSet are one job."""
    if uid := pod.labels.get(_JOB_SET_UID):
        return uid, pod.labels.get(_JOB_SET_RESTART)
    return pod.controller


def _declared(
    cluster: Cluster, gang: GangId, group: PodGroup | None, members: list[Pod]
) -> tuple[int, Topology]:
    """The gang's size and topology, on which its members must agree."""

    def unreadable(cause: str) -> NotReady:
        return NotReady(f"Stowage cannot evaluate gang {gang.key}: {cause}", "SchedulerError")

    samples = {pod.gang: pod for pod in members if pod.gang}
    for membership, pod in samples.items():
        if membership.problem:
            raise unreadable(f"pod {pod.name}: {membership.problem}")
    if group is None and gang.source is not Source.ANNOTATIONS:
        message = f"Gang {gang.key} waits for its PodGroup ({gang.source}), which does not exist."
        raise NotReady(message, "Incomplete")
    if group and group.problem:
        raise unreadable(f"its PodGroup: {group.problem}")
    sizes = sorted({group.size} if group else {membership.size for membership in samples})
    if len(sizes) > 1:
        raise unreadable(f"its members disagree on {GANG_SIZE}: {sizes[0]} and {sizes[1]}")
    topologies = [cluster.gangs.topology(pod) for pod in samples.values()]
    required = sorted({each.required for each in topologies if each.required})
    if len(required) > 1:
        raise unreadable(f"its members disagree on {REQUIRED_TOPOLOGY}: {required[0]} and {required[1]}")
    preferred = max((each.preferred for each in topologies), key=len)
    return sizes[0], Topology("".join(required), preferred)


def _incomplete(cluster: Cluster, request: Request, unplaced: list[Pod], exist: int) -> str:
    sentences = [f"Gang {request.name} waits for its members: {exist} of {request.size} can be scheduled."]
    if gated := [pod for pod in unplaced if pod.gates]:
        sentences.append(f"{len(gated)} more wait behind the scheduling gate {gated[0].gates[0].name}.")
    if others := [pod for pod in unplaced if pod.scheduler_name not in request.profiles]:
        sentences.append(f"{len(others)} more have the schedulerName {others[0].scheduler_name}.")
    if not gated and not others:
        sentences.append(_why_no_more(cluster, request))
    return " ".join(filter(None, sentences))


def _why_no_more(cluster: Cluster, request: Request) -> str:
    """Why the missing members may never be created, where their controller shows it."""
    by_controller = {pod.controller: pod for pod in request.members if pod.controller}
    for owner, pod in by_controller.items():
        if LEADER_WORKER_GROUP in pod.labels:
            if len(request.members) > 1:
                return f"{GANG_SIZE} must not be above the LeaderWorkerSet's size."
            return (
                "The rest can never exist if the LeaderWorkerSet has startupPolicy LeaderReady or the"
                " exclusive-topology annotation, because it then creates workers only after their leader"
                " is placed."
            )
        controller = cluster.workloads.controller(pod)
        never = f"They can never all exist: {owner.kind} {owner.name}"
        if controller and owner.kind == "StatefulSet" and controller.replicas > 1 and not controller.parallel:
            return (
                f"{never} has podManagementPolicy OrderedReady, so it creates a pod only when the one before"
                " is Ready. Use Parallel."
            )
        if request.id.scope and controller and controller.replicas < request.size:
            return f"{never} has {controller.replicas} replicas."
        if request.id.scope and owner.kind == "Job":
            return (
                f"They can never all exist unless Job {owner.name} has a parallelism, and any completions,"
                f" of at least {request.size}."
            )
    return ""
