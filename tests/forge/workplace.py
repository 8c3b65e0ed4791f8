"""A clone of a forge's repository, with a scripted worker."""

from project import Project, git, until

WORKER = """
launch=$NOTES/$(ls $NOTES | wc -l)
cat > $launch; ls >> $launch; env >> $launch
if grep -q 'Ask first' $launch && ! grep -q answered $launch; then
    echo '{"outcome":"needs_human","message":"Which colour, @ada?"}'; exit
fi
if grep -q Conflicts $launch; then echo resolved > $DEVRAG_TASK; else echo $launch >> $DEVRAG_TASK; fi
echo '{"outcome":"done","message":"Adds a file. Fixes #1 for @ada.","cost_usd":0.25}'
"""


class Clone(Project):
    def __init__(self, folder, forge):
        super().__init__(folder, forge.remote, {forge.variable: forge.token})
        self.forge = forge
        (folder / "worker.sh").write_text(WORKER)
        self.set({"agent.worker": f"sh {folder}/worker.sh", "test.command": f'test -z "${forge.variable}"', "review.by": "gates"})
        self.set({"deliver.by": "pull-request", "forge.kind": forge.kind, "forge.url": forge.url, "forge.repo": forge.repo})

    def launches(self):
        return [path.read_text() for path in sorted(self.notes.iterdir())]

    def deliver(self, task="T-1"):
        """Runs, and returns the task's request once the forge has noticed the last push."""
        self.call("run", code=3)
        number = self.task(task)["pull_request"]["number"]

        def current():
            request = next(it for it in self.forge.requests() if it["number"] == number)
            return git(self.path, "ls-remote", "origin", request["head"]["ref"]).startswith(request["head"]["sha"]) and request

        return until(current)

    def files(self, branch):
        git(self.path, "fetch", "-q", "origin", branch)
        return set(git(self.path, "ls-tree", "--name-only", "FETCH_HEAD").split()) - {"README.md"}


class Colleague:
    def __init__(self, folder, forge):
        self.path = folder / "colleague"
        git(folder, "clone", "-q", forge.owners_remote, self.path)

    def push(self, branch, name, text="A colleague's\n"):
        git(self.path, "fetch", "-q")
        git(self.path, "checkout", "-q", "--detach", f"origin/{branch}")
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)
        git(self.path, "add", name)
        git(self.path, "commit", "-q", "-m", f"Write {name}")
        git(self.path, "push", "-q", "origin", f"HEAD:{branch}")
        return git(self.path, "rev-parse", "HEAD")
