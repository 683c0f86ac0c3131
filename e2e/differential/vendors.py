"""Slices and classes as NVIDIA's DRA driver and DRANET publish them, for any number of nodes."""

from uuid import NAMESPACE_URL, uuid5

from e2e.differential import dra

NVIDIA, DRANET = "gpu.nvidia.com", "dra.net"
GPU = f"device.attributes['{NVIDIA}']"
PCIE_ROOT = "resource.kubernetes.io/pcieRoot"
SAME_GPU = [{"matchAttribute": f"{NVIDIA}/parentUUID"}]
CLASSES = [
    dra.device_class(NVIDIA, f"{GPU}.type == 'gpu'", driver=NVIDIA, extendedResourceName="nvidia.com/gpu"),
    dra.device_class("mig.nvidia.com", f"{GPU}.type == 'mig'", driver=NVIDIA),
    dra.device_class("dranet", driver=DRANET),
]
PROFILES = {  # Of an A100: sevenths of its multiprocessors, eighths of its memory, and where those may start.
    "1g.5gb": (1, 1, range(7)),
    "2g.10gb": (2, 2, (0, 2, 4)),
    "3g.20gb": (3, 4, (0, 4)),
    "4g.20gb": (4, 4, (0,)),
}


def uuid(node, gpu):
    return f"GPU-{uuid5(NAMESPACE_URL, f'{node}/{gpu}')}"


def _attributes(gpu, **own):
    return own | {
        "productName": "NVIDIA A100-SXM4-40GB",
        "brand": "Nvidia",
        "architecture": "Ampere",
        "cudaComputeCapability": {"version": "8.0.0"},
        "driverVersion": {"version": "580.95.5"},
        "cudaDriverVersion": {"version": "13.0.0"},
        "resource.kubernetes.io/pciBusID": f"0000:{gpu + 1:x}0:00.0",
        PCIE_ROOT: f"pci0000:{gpu // 2}0",
    }


def _whole(node, gpu, **fields):
    attributes = _attributes(gpu, type="gpu", uuid=uuid(node, gpu))
    return dra.device(f"gpu-{gpu}", attributes, {"memory": "40Gi"}, **fields)


def mig_name(gpu, profile, start):
    return f"gpu-{gpu}-mig-{profile.replace('.', '')}-{start}"


def _mig(node, gpu, profile, start, **fields):
    sevenths, eighths, _ = PROFILES[profile]
    attributes = _attributes(gpu, type="mig", profile=profile, parentUUID=uuid(node, gpu))
    capacity = {"memory": f"{5 * eighths}Gi", "multiprocessors": str(14 * sevenths)}
    return dra.device(mig_name(gpu, profile, start), attributes, capacity, **fields)


def _slice(node, devices, name=NVIDIA, **spec):
    return dra.resource_slice(node, devices, name=f"{node}-{name}", driver=NVIDIA, **spec)


def gpus(node, number=8):
    return _slice(node, [_whole(node, gpu) for gpu in range(number)])


def static_migs(node, number=8):
    """Each GPU has been cut into seven."""
    devices = [_mig(node, gpu, "1g.5gb", start) for gpu in range(number) for start in range(7)]
    for each in devices:
        each["attributes"]["uuid"] = {"string": uuid(node, each["name"]).replace("GPU", "MIG")}
    return _slice(node, devices)


def dynamic_migs(node, number=8):
    """A slice for each GPU, with the GPU and every partition that could be made of it."""

    def counters(sevenths, eighths, start):
        memory = {f"memory-slice-{start + index}": 1 for index in range(eighths)}
        return dra.counters(multiprocessors=14 * sevenths, memory=f"{5 * eighths}Gi", **memory)

    slices = []
    for gpu in range(number):
        name = f"gpu-{gpu}-counter-set"
        whole = [{"counterSet": name, "counters": counters(7, 8, 0)}]
        devices = [_whole(node, gpu, consumesCounters=whole)]
        for profile, (sevenths, eighths, starts) in PROFILES.items():
            for start in starts:
                consumed = [{"counterSet": name, "counters": counters(sevenths, eighths, start)}]
                devices.append(_mig(node, gpu, profile, start, consumesCounters=consumed))
        shared = [{"name": name, "counters": counters(7, 8, 0)}]
        slices.append(_slice(node, devices, f"gpu-{gpu}", slices=number, sharedCounters=shared))
    return slices


def nics(node, number=4):
    devices = [
        dra.device(
            f"pci-0000-{index}1-00-0",
            {
                f"{DRANET}/ifName": f"rdma{index}",
                f"{DRANET}/rdma": True,
                f"{DRANET}/ipv4": f"10.{index}.0.7/16",
                "resource.kubernetes.io/numaNode": {"ints": [index // 2]},
                PCIE_ROOT: f"pci0000:{index}0",
            },
        )
        for index in range(number)
    ]
    return dra.resource_slice(node, devices, name=f"{node}-{DRANET}", driver=DRANET)


def mig(profile, count=1):
    return dra.option(count, f"{GPU}.profile == '{profile}'", of="mig.nvidia.com")


def gpu_named(node, gpu):
    return dra.option(1, f"{GPU}.uuid == '{uuid(node, gpu)}'", of=NVIDIA)


def holding(node, names):
    """Claims that other pods hold, with these of the node's devices."""
    chunks = [names[start : start + 32] for start in range(0, len(names), 32)]
    return [
        dra.claim(f"{node}-held-{index}", dra.option(len(chunk), of="mig.nvidia.com"))
        | {"status": dra.held(node, *chunk, by=["other"], driver=NVIDIA)}
        for index, chunk in enumerate(chunks)
    ]
