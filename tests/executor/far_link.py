"""Stands in for `ssh`, and like `srun` passes its environment on. What it sends is noted in FOLDER/sent.

While FOLDER/cut exists nothing gets through, and no link starts. FOLDER/extra is put before the runner's `Ended`.
"""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

folder = Path(sys.argv[1])
if (folder / "cut").exists():
    sys.exit("No route to host")
print("Welcome to the far side", end="", flush=True)
env = {**os.environ, "HOME": str(folder / "far"), "PATH": (folder / "path").read_text(), "FAR_TOKEN": "made-up-far-secret-1"}
runner = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, cwd="/", start_new_session=True)
with (folder / "links").open("a") as links:
    print(os.getpid(), runner.pid, file=links)


def carry(source, target):
    for line in source:
        while (folder / "cut").exists():
            time.sleep(0.05)
        if target is runner.stdin:
            with (folder / "sent").open("ab") as sent:
                sent.write(line)
        elif line.startswith(b'{"Ended"') and (folder / "extra").exists():
            line = (folder / "extra").read_bytes() + line
        target.write(line)
        target.flush()
    target.close()


threading.Thread(target=carry, args=[sys.stdin.buffer, runner.stdin], daemon=True).start()
carry(runner.stdout, sys.stdout.buffer)
os._exit(0)
