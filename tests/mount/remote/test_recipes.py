"""The spot instance's line and the manifests' commands, each on one empty machine after another."""

import shlex
import signal

import pytest
import yaml

from ..harness.cli import REPOSITORY
from ..harness.recipes import RESUMED, TRAINER, recipe
from ..harness.waiting import DEADLINE
from .machines import AS_THE_USER

URL = "s3://my-bucket/run-7"

# What a kubelet does with a native sidecar. Each container has a mount namespace of its own.
KUBELET = """
mkdir -m 777 checkpoints cache
mount --bind checkpoints checkpoints
mount --make-shared checkpoints
echo user_allow_other >fuse.conf
mount --bind fuse.conf /etc/fuse.conf

unshare --mount --propagation=unchanged {user} {sidecar} >&2 &
sidecar=$!
until {user} {probe}; do kill -0 $sidecar; sleep 0.05; done
unshare --mount --propagation=slave {user} --no-new-privs {trainer} || true
kill $sidecar
wait $sidecar || echo the sidecar exited with $?
! grep "$HOME/checkpoints/run" /proc/self/mounts
"""
DRAINED = "the sidecar exited with 143\n"


def pod_of(manifest):
    job = yaml.safe_load((REPOSITORY / "deploy/kubernetes" / manifest).read_text())
    return job["spec"]["template"]["spec"]


def script_of(container, bucket):
    """With the pod's volumes in the machine's home."""
    script = shlex.join(container["command"] + container.get("args", []))
    for volume in "/checkpoints", "/cache":
        script = script.replace(volume, f".{volume}")
    return script.replace(URL, bucket.url)


def preempt_and_resume(machines, script, fuse):
    how = {"command": ["bash", "-c", script], "trainer": TRAINER, "fuse": fuse}
    with machines.boot(**how) as first:
        assert first.lines.get(timeout=DEADLINE) == "saving\n"
        first.signal_all(signal.SIGTERM)
        assert first.wait() == 143
    with machines.boot(**how) as second:
        assert second.wait() == 0
        assert second.output() == RESUMED


@pytest.mark.parametrize("fuse", [True, False], ids=["mount", "no-fuse"])
def test_a_spot_instance_is_preempted_mid_save_and_the_next_resumes(machines, bucket, fuse):
    preempt_and_resume(machines, recipe("A spot instance with S3").replace(URL, bucket.url), fuse)


def test_the_command_of_the_unprivileged_job(machines, bucket):
    (trainer,) = pod_of("job.yaml")["containers"]
    preempt_and_resume(machines, f"exec {script_of(trainer, bucket)}", fuse=False)


@pytest.fixture
def start_pod(machines, bucket):
    pod = pod_of("sidecar.yaml")
    (sidecar,), (trainer,) = pod["initContainers"], pod["containers"]
    script = KUBELET.format(
        user=shlex.join(AS_THE_USER),
        sidecar=script_of(sidecar, bucket),
        probe=script_of(sidecar["startupProbe"]["exec"], bucket),
        trainer=script_of(trainer, bucket),
    )
    command = ["sh", "-ec", script]
    return lambda fuse: machines.boot(command, trainer=TRAINER, fuse=fuse, launcher=())


def test_the_sidecar_shares_its_mount_and_drains_at_the_end(start_pod):
    with start_pod(fuse=True) as first:
        assert first.lines.get(timeout=DEADLINE) == "saving\n"
        first.signal_all(signal.SIGTERM, named="python")
        assert first.wait() == 0
        assert first.output() == DRAINED
    with start_pod(fuse=True) as second:
        assert second.wait() == 0
        assert second.output() == RESUMED + DRAINED


def test_a_sidecar_that_cannot_mount_holds_the_trainer_back(start_pod):
    with start_pod(fuse=False) as pod:
        assert pod.wait() != 0
        assert pod.output() == ""
        assert "without a mount" in pod.errors()
