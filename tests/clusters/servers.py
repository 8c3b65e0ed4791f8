"""Starts Kubernetes, sshd and Slurm. Only for the namespaces that `run` makes, whose end is what stops them."""

import hashlib
import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

from project import BINARIES, until

STATE = Path("/run/clusters")
RBAC = Path(__file__).parents[2] / "docs/kubernetes/rbac.yaml"
IMAGE = "localhost/devrag:test"
NAMESPACE = "devrag"
NODE = "192.0.2.1"
# The kubelet sets these for the whole machine, unless it finds them set.
SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
# Gives a server a /var/tmp of its own, so that it cannot see the tests' repositories.
HIDDEN = "unshare -m sh -c 'mount -t tmpfs tmpfs /var/tmp && exec \"$@\"' -"


def sh(command, **options):
    return subprocess.check_output(command, shell=True, cwd=STATE, text=True, **options).strip()


def succeeds(command):
    return subprocess.run(command, shell=True, cwd=STATE, capture_output=True, check=False).returncode == 0


def spawn(name, command):
    with open(Path(os.environ["LOGS"], f"{name}.log"), "w") as log:
        subprocess.Popen(f"exec {command}", shell=True, cwd=STATE, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def write(name, content):
    path = STATE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def cover(path, text):
    """Replaces a file, in this mount namespace only."""
    sh(f"mount --bind {write(f'covers{path}', text)} {path}")


def prepare():
    assert os.getppid() == 1 and os.uname().nodename == "node", "Start these tests with tests/clusters/run."
    STATE.mkdir()
    sh(f"ip address add {NODE}/32 dev lo && install -d -o 1000 -g 1000 worker")
    cover("/etc/hosts", f"127.0.0.1 localhost\n{NODE} node\n")
    users = [("root", 0, os.environ["HOME"]), ("sshd", 999, "/run/sshd"), ("worker", 1000, STATE / "worker")]
    cover("/etc/passwd", "".join(f"{name}:*:{uid}:{uid}::{home}:/bin/sh\n" for name, uid, home in users))


def pack_image():
    """Packs what docs/kubernetes/Containerfile would build, from this machine's programs and their libraries."""
    root = STATE / "image/root"
    programs = [f"/usr/bin/{name}" for name in ("git", "sh", "cat", "env", "head", "ls", "sleep", "tail", "touch")]
    programs += map(str, BINARIES.iterdir())
    for file in {*programs, *re.findall(r"(/\S+) \(0x", sh(f"ldd {' '.join(programs)}"))}:
        (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file[1:])
    write("image/root/etc/passwd", "devrag:x:1000:1000::/home/devrag:/bin/sh\n")
    sh(f"cd {root} && ln -s usr/bin bin && install -d -m 1777 tmp var/tmp && install -d -o 1000 -g 1000 home/devrag")
    sh("tar -C image/root -cf image/layer.tar .")
    layer = hashlib.sha256((STATE / "image/layer.tar").read_bytes()).hexdigest()
    env = ["PATH=/usr/local/bin:/usr/bin", "HOME=/home/devrag"]
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "os": "linux",
        # The command lets it serve as the pods' sandbox image too.
        "config": {"User": "1000", "Env": env, "WorkingDir": "/home/devrag", "Cmd": ["sleep", "infinity"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer}"]},
    }
    write("image/config.json", config)
    write("image/manifest.json", [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}])
    sh("tar -C image -cf image.tar manifest.json config.json layer.tar")


def start_containerd():
    write("cni/loopback.conf", {"cniVersion": "0.3.1", "name": "loopback", "type": "loopback"})
    config = f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{IMAGE}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        cni.conf_dir = "{STATE}/cni"
    """
    spawn("containerd", f"containerd --config {write('containerd.toml', config)}")
    pack_image()
    until(lambda: succeeds("ctr version"))
    sh("ctr -n k8s.io images import image.tar")


def kubeconfig(name, token):
    cluster = {"server": f"https://{NODE}:6443", "certificate-authority": f"{STATE}/certs/apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
        "current-context": "test",
    }
    return write(f"{name}.kubeconfig", config)


def kubectl(words, **options):
    """Runs as the cluster's administrator."""
    return sh(f"kubectl --kubeconfig admin.kubeconfig --namespace {NAMESPACE} {words}", **options)


def start_kubernetes():
    """Returns a kubeconfig that has the rights of docs/kubernetes/rbac.yaml, and no others."""
    token = secrets.token_hex()
    admin = kubeconfig("admin", token)
    write("tokens.csv", f"{token},admin,admin,system:masters\n")
    sh("openssl genrsa -out accounts.key 2048")
    spawn("etcd", "etcd --data-dir etcd")
    spawn(
        "kube-apiserver",
        f"kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address {NODE} --cert-dir certs"
        " --authorization-mode RBAC --token-auth-file tokens.csv --service-cluster-ip-range 203.0.113.0/24"
        " --service-account-issuer test --service-account-key-file accounts.key"
        " --service-account-signing-key-file accounts.key",
    )
    start_containerd()
    until(lambda: succeeds(f"kubectl --kubeconfig {admin} get --raw /readyz"), 120)
    options = f"--kubeconfig {admin} --leader-elect=false --secure-port 0"
    spawn("kube-controller-manager", f"kube-controller-manager {options} --flex-volume-plugin-dir {STATE}/volumes")
    spawn("kube-scheduler", f"kube-scheduler {options}")
    for name, value in SYSCTLS.items():
        cover(f"/proc/sys/{name}", f"{value}\n")
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "protectKernelDefaults": True,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "volumePluginDir": f"{STATE}/volumes",
    }
    spawn("kubelet", f"kubelet --kubeconfig {admin} --node-ip {NODE} --config {write('kubelet.json', config)}")
    kubectl(f"create namespace {NAMESPACE}")
    kubectl(f"apply --filename {RBAC}")
    until(lambda: "default" in kubectl("get serviceaccounts --output name"), 120)
    until(lambda: kubectl("get nodes --output 'jsonpath={.items[*].metadata.name}{.items[*].spec.taints}'") == "node", 120)
    return kubeconfig("devrag", kubectl("create token devrag --duration 24h"))


def start_sshd():
    """Starts it in the network namespace `far`, behind the link `to-far`. Returns the prefix."""
    sh("""set -e
        ip netns add far
        ip link add to-far type veth peer name to-near netns far
        ip address add 198.51.100.1/24 dev to-far
        ip link set to-far up
        ip -n far address add 198.51.100.2/24 dev to-near
        ip -n far link set to-near up
        mkdir /run/sshd
        ssh-keygen -q -t ed25519 -N '' -f host_key
        ssh-keygen -q -t ed25519 -N '' -f user_key
        echo "198.51.100.2 $(cat host_key.pub)" >known_hosts""")
    options = f"-o UsePAM=no -o StrictModes=no -o AuthorizedKeysFile={STATE}/user_key.pub"
    spawn("sshd", f"ip netns exec far {HIDDEN} /usr/sbin/sshd -D -e -f /dev/null -h {STATE}/host_key {options}")
    options = f"-o BatchMode=yes -o ConnectTimeout=5 -o UserKnownHostsFile={STATE}/known_hosts"
    prefix = f"ssh -F /dev/null -i {STATE}/user_key {options} worker@198.51.100.2"
    until(lambda: succeeds(f"{prefix} true </dev/null"))
    return prefix


def start_slurm():
    """Returns the path for SLURM_CONF."""
    config = f"""
        ClusterName=test
        SlurmctldHost=node
        AuthInfo=socket={STATE}/munge.socket
        StateSaveLocation={STATE}/slurmctld
        SlurmdSpoolDir={STATE}/slurmd
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU
        SlurmdParameters=config_overrides
        NodeName=node CPUs=16
        PartitionName=all Nodes=node Default=YES
    """
    path = write("slurm.conf", config)
    sh("mkdir slurmctld slurmd /run/munge /var/lib/munge && mungekey --keyfile munge.key")
    spawn("munged", f"munged --foreground --key-file {STATE}/munge.key --socket {STATE}/munge.socket")
    until((STATE / "munge.socket").exists)
    spawn("slurmctld", f"slurmctld -D -f {path}")
    spawn("slurmd", f"{HIDDEN} slurmd -D -N node -f {path}")
    until(lambda: sh(f"SLURM_CONF={path} sinfo --noheader --format %t") == "idle")
    return path
