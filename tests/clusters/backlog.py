"""A project whose scripted worker needs nothing from this side but its checkout."""

import subprocess

from project import Project, git, until

SENT = "a-value-for-the-agent"
# It writes what it can see from where it runs. For a task with the title "Wait", it then waits for a comment.
WORKER = """
set -e
echo "$SENT ${UNSENT:-unsent} $(test -e {repository} && echo visible || echo hidden)" >>"$DEVRAG_TASK"
devrag task comment "$DEVRAG_TASK" Started
echo "At work in ${POD:-no pod}"
while :; do
    case $(devrag task show "$DEVRAG_TASK") in
    *Proceed*) break ;;
    *Wait*) sleep 0.2 ;;
    *) break ;;
    esac
done
"""


class Backlog(Project):
    def __init__(self, folder):
        super().__init__(folder, env={"SENT": SENT, "UNSENT": "leaked"})
        self.commit({"worker.sh": WORKER.replace("{repository}", str(self.path))})
        self.set({"agent.worker": "sh worker.sh", "review.by": "gates", "test.command": f"test ! -e {self.path}"})
        self.set({"executor.env": "SENT", "executor.save_secs": 1})

    def add(self, *titles):
        for title in titles:
            self.call("task", "create", title)

    def wait_for_start(self, task, count=1):
        """Waits until so many attempts have shown their output, and their files have been saved back."""
        until(lambda: self.logs(task).count("At work") >= count, 90)
        until(lambda: self.saved_lines(task) >= count)

    def saved_lines(self, task):
        """The most lines that the task's file has in any of the daemon's checkouts."""
        command = ["grep", "-rshc", f"--include={task}", SENT, self.folder / ".local/state/devrag"]
        counts = subprocess.run(command, capture_output=True, check=False).stdout.split()
        return max(map(int, counts), default=0)

    def proceed(self, task):
        self.call("task", "comment", task, "Proceed")

    def assert_landed(self, run, starts):
        """`starts` has, for each task, how many attempts left their line in its file."""
        output = run.communicate(timeout=120)[0]
        assert run.returncode == 0, output
        for task, count in starts.items():
            assert (self.task(task)["status"], self.task(task)["failed_attempts"]) == ("done", 0)
            assert git(self.path, "show", f"main:{task}").splitlines() == [f"{SENT} unsent hidden"] * count
