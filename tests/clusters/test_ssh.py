from project import until
from servers import sh, start_sshd


def far_processes():
    """The names of the far side's processes, without sshd's own."""
    names = sh("for pid in $(ip netns pids far); do cat /proc/$pid/comm; done 2>/dev/null; true")
    return set(names.split()) - {"sshd"}


def test_a_backlog_lands_through_a_partition(project):
    project.set({"executor.kind": "command", "executor.command": start_sshd(), "executor.silence_secs": 4})
    project.add("Wait", "Second", "Third")
    run = project.start("run", "--workers", 2)
    project.wait_for_start("T-1")
    assert "At work" in str(project.call("status", code=None))
    assert "sh" in far_processes()

    sh("ip link set to-far down")
    until(lambda: not far_processes())
    until(lambda: "unreachable" in project.call("status", code=None).get("executor_wait", ""))
    sh("ip link set to-far up")

    project.wait_for_start("T-1", 2)
    project.proceed("T-1")
    project.assert_landed(run, {"T-1": 2, "T-2": 1, "T-3": 1})
    until(lambda: not far_processes())
