"""One informer follows a kind through whichever of its versions the real API server serves."""

import asyncio

from stowage.kube.client import Client
from stowage.kube.credentials import Source
from stowage.kube.gate import Gate
from stowage.kube.informer import Informer
from stowage.kube.reader import Reader
from stowage.model.meta import Kind, Object, Record
from stowage.model.writes import Verb, Write
from testbed import wait_for

GROUP = "versions.example.com"
WIDGETS = Kind(
    "Widget",
    f"{GROUP}/v1",
    "widgets",
    False,
    Object,
    lambda wire: Record(wire.metadata.key),
    optional=True,
    older_versions=("v1beta1", "v1alpha1"),
)


def widget_crd(*served):
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [
        {"name": name, "served": name in served, "storage": name == "v1alpha1", "schema": schema}
        for name in ("v1alpha1", "v1beta1", "v1")
    ]
    names = {"kind": "Widget", "plural": "widgets"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Cluster", "names": names, "versions": versions},
    }


class Keys(set):
    def put(self, kind, record):
        self.add(record.key)

    def drop(self, kind, key):
        self.discard(key)

    def informer_changed(self):
        pass


def test_a_kind_is_followed_as_its_crd_comes_changes_version_and_goes(cluster, api, monkeypatch):
    monkeypatch.setattr("stowage.kube.informer._LONGEST_PAUSE", 0.2)
    kubeconfig, keys = str(cluster.admin_kubeconfig), Keys()

    def install():
        api.apply(widget_crd("v1alpha1", "v1beta1"))
        wait_for(lambda: api.serves("Widget"))
        api.create({"apiVersion": f"{GROUP}/v1beta1", "kind": "Widget", "metadata": {"name": "a"}})
        with Reader(kubeconfig) as reader:
            assert [WIDGETS.decode(each).key for each in reader.list(WIDGETS)] == ["a"]

    async def until(condition):
        await asyncio.to_thread(wait_for, condition)

    async def label(client, value):
        write = Write(Verb.MERGE, WIDGETS, "a", {"metadata": {"labels": {"by": value}}})
        assert (await client.write(Gate(), write)).ok

    async def follow():
        async with Client(Source(kubeconfig)) as client:
            informer = Informer(client, WIDGETS, keys, watch_timeout=60)
            running = asyncio.create_task(informer.run())
            await until(lambda: not informer.problem and not informer.served)

            await asyncio.to_thread(install)
            await until(lambda: keys == {"a"} and not informer.problem)
            assert client.served_version(WIDGETS) == f"{GROUP}/v1beta1"
            await label(client, "beta")

            api.apply(widget_crd("v1"))
            await until(lambda: client.served_version(WIDGETS) == f"{GROUP}/v1" and not informer.problem)
            assert keys == {"a"}
            await label(client, "stable")

            api.delete("CustomResourceDefinition", f"widgets.{GROUP}")
            await until(lambda: not keys and not informer.served and not informer.problem)
            running.cancel()

    asyncio.run(follow())
