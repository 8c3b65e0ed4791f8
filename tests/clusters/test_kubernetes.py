import json
import re

import pytest
from backlog import SENT
from project import until
from servers import IMAGE, NAMESPACE, kubectl, start_kubernetes


@pytest.fixture(scope="session")
def kubeconfig(namespaces):
    return start_kubernetes()


@pytest.fixture(autouse=True)
def cluster(project, kubeconfig):
    project.env["KUBECONFIG"] = str(kubeconfig)
    project.set({"executor.kind": "kubernetes", "executor.image": IMAGE, "executor.namespace": NAMESPACE})
    set_template(project)
    yield
    print(kubectl("get jobs,pods,events"))
    project.call("stop", code=None)
    kubectl("delete jobs,events --all")


def set_template(project, spec=(), container=()):
    name = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    runner = {"name": "main", "imagePullPolicy": "Never", "env": [name], **dict(container)}
    path = project.folder / "pod.json"
    path.write_text(json.dumps({"spec": {"hostNetwork": True, "containers": [runner], **dict(spec)}}))
    project.set({"executor.pod_template": path})


def pod_of(project, task):
    return re.findall(r"At work in (\S+)", project.logs(task))[-1]


def changelog(project):
    return json.dumps(project.call("task", "show", "T-1")["changelog"]).lower()


def assert_nothing_left():
    assert not kubectl("get jobs --output name")
    until(lambda: not kubectl("get pods --output name"))


def test_the_trial_passes(project):
    project.call("doctor", "--trial")
    assert "Started" in kubectl("get events")
    assert_nothing_left()


def test_a_backlog_lands_though_a_pod_is_deleted_and_the_daemon_killed(project):
    project.add("Wait", "Second", "Third", "Fourth")
    run = project.start("run", "--workers", 2)
    project.wait_for_start("T-1")
    specs = kubectl("get jobs,pods --selector app.kubernetes.io/managed-by=devrag --output json")
    assert pod_of(project, "T-1") in specs and SENT not in specs

    kubectl(f"delete pod {pod_of(project, 'T-1')}")
    project.wait_for_start("T-1", 2)
    assert "deleted" in changelog(project)

    until(lambda: [task["status"] for task in project.tasks()].count("done") == 3)
    project.kill_daemon()
    project.wait_for_start("T-1", 3)
    project.proceed("T-1")
    project.assert_landed(run, {"T-1": 3, "T-2": 1, "T-3": 1, "T-4": 1})
    assert_nothing_left()


def test_an_eviction_is_named_and_costs_no_attempt(project):
    project.add("Wait")
    run = project.start("run")
    project.wait_for_start("T-1")
    pod = pod_of(project, "T-1")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    kubectl(f"create --raw /api/v1/namespaces/{NAMESPACE}/pods/{pod}/eviction --filename -", input=json.dumps(eviction))
    project.wait_for_start("T-1", 2)
    assert "evicted" in changelog(project)
    project.proceed("T-1")
    project.assert_landed(run, {"T-1": 2})
    assert_nothing_left()


def test_pods_end_by_themselves_when_no_daemon_is_left(project):
    project.add("Wait")
    project.call("run", "--detach")
    project.wait_for_start("T-1")
    project.kill_daemon()
    until(lambda: "Running" not in kubectl("get pods"))


def assert_run_names(project, cause):
    project.add("First")
    reply = project.call("run", code=None)
    assert cause in json.dumps(reply).lower() + changelog(project), reply
    assert project.task()["status"] != "done"
    assert_nothing_left()


def test_an_unschedulable_pod_is_named(project):
    set_template(project, spec={"nodeSelector": {"disk": "none"}})
    project.set({"executor.start_secs": 5})
    assert_run_names(project, "unschedulable")
    assert project.task()["failed_attempts"] == 0


@pytest.mark.parametrize("policy", ["Never", "Always"])
def test_a_missing_image_is_named(project, policy):
    set_template(project, container={"imagePullPolicy": policy})
    project.set({"executor.image": "localhost/missing:test"})
    assert_run_names(project, "cannot get its image")
    assert project.task()["failed_attempts"] == 0


def test_an_out_of_memory_kill_is_named(project):
    set_template(project, container={"resources": {"limits": {"memory": "200Mi"}}})
    # With no line break in its input, tail keeps all of it.
    project.set({"agent.worker": "head -c 1G /dev/zero | tail >/dev/null", "run.max_attempts": 1})
    assert_run_names(project, "out of memory")
