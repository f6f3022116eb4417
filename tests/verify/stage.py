"""What the verifiers share: a network of their own, servers, and a stand-in for a container."""

import atexit
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
LEDGER = "postgres://loopctl:secret@127.0.0.1/loopctl"


def enter(*tools):
    """Runs the script again where only loopback exists and no process outlives it. Gives a scratch folder."""
    if missing := [tool for tool in ["bwrap", *tools] if not shutil.which(tool)]:
        sys.exit(f"not on PATH: {', '.join(missing)}; see tests/verify/README.md")
    if "VERIFY_SCRATCH" in os.environ:
        return Path(os.environ["VERIFY_SCRATCH"])
    if "LOOPCTL" not in os.environ:
        subprocess.run(["cargo", "build", "--locked", "--target-dir=target"], cwd=REPOSITORY, check=True)
    scratch = tempfile.mkdtemp(prefix="loopctl-verify.", dir="/tmp")
    atexit.register(shutil.rmtree, scratch)
    shutil.copy(os.environ.get("LOOPCTL", REPOSITORY / "target/debug/loopctl"), f"{scratch}/loopctl")
    alone = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "unshare"]
    alone += ["--pid", "--mount-proc", "--kill-child", *(["--map-root-user"] if os.geteuid() else [])]
    environment = {"PATH": f"{scratch}:{os.environ['PATH']}", "HOME": scratch, "VERIFY_SCRATCH": scratch}
    script = [sys.executable, "-B", Path(sys.argv[0]).resolve()]
    sys.exit(subprocess.run([*alone, *script], env=environment, cwd=scratch, check=False).returncode)


def run(*command, expect=0, env=None, **options):
    """Gives stdout, or stderr where a failure is expected."""
    environment = os.environ | (env or {})
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment, **options)
    assert done.returncode == expect, f"{command} exited {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stderr if expect else done.stdout


def start(*command):
    with tempfile.NamedTemporaryFile(dir=".", suffix=".log", delete=False) as log:
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def wait_for(what, probe):
    deadline, trouble = time.monotonic() + 180, None
    while time.monotonic() < deadline:
        try:
            if found := probe():
                return found
        except (OSError, AssertionError) as error:
            trouble = error
        time.sleep(0.2)
    logs = "\n".join(log.read_text()[-1500:] for log in Path().glob("*.log"))
    sys.exit(f"gave up waiting for {what}: {trouble}\n{logs}")


def get(url):
    with urllib.request.urlopen(url, timeout=30) as answer:
        return answer.read().decode()


def passed(what):
    print(f"ok: {what}", flush=True)


def start_postgres():
    """Answers at LEDGER."""
    programs = Path(run(REPOSITORY / "scripts/postgres", "bin").strip())
    not_root = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "65534"]
    Path("password").write_text("secret")
    run(
        *not_root,
        programs / "initdb",
        "-U",
        "loopctl",
        "--pwfile=password",
        "--auth=scram-sha-256",
        "-N",
        "-EUTF8",
        "db",
    )
    start(*not_root, programs / "postgres", "-D", "db", "-h", "127.0.0.1", "-k", "", "-c", "fsync=off")
    wait_for("Postgres", lambda: run("psql", "-Xc", "CREATE DATABASE loopctl", LEDGER.rpartition("/")[0] + "/postgres"))


def status(job, **environment):
    return json.loads(run("loopctl", "status", job, "--json", env=environment))


def confined(command, *, writable, read_only, environment, uid, as_pid_1=False, binary="/usr/local/bin/loopctl"):
    """The argv that runs `command` without root, on a read-only system with only these folders mounted."""
    argv = ["bwrap", "--unshare-user", "--uid", str(uid), "--gid", str(uid), "--clearenv", "--dev", "/dev"]
    argv += ["--unshare-pid", "--as-pid-1", "--proc", "/proc"] if as_pid_1 else ["--bind", "/proc", "/proc"]
    for folder in ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl"]:
        argv += ["--ro-bind-try", folder, folder]
    argv += ["--tmpfs", "/usr/local", "--tmpfs", "/tmp"]
    for flag, mounts in [("--bind", writable), ("--ro-bind", read_only | {binary: shutil.which("loopctl")})]:
        for inside, outside in mounts.items():
            argv += [flag, str(outside), inside]
    for name, value in ({"PATH": "/usr/local/bin:/usr/bin:/bin"} | environment).items():
        argv += ["--setenv", name, value]
    return [*argv, "--remount-ro", "/", "--chdir", environment["HOME"], *command]


def terminate(sandbox):
    """Sends SIGTERM to the confined command alone, and gives its exit code."""
    (child,) = Path(f"/proc/{sandbox.pid}/task/{sandbox.pid}/children").read_text().split()
    os.kill(int(child), signal.SIGTERM)
    return sandbox.wait(timeout=120)


def image():
    """The Dockerfile's ENTRYPOINT, CMD, ENV and USER."""
    lines = (REPOSITORY / "deploy/Dockerfile").read_text().splitlines()
    said = dict(line.split(" ", 1) for line in lines if line.startswith(("ENTRYPOINT ", "CMD ", "USER ")))
    environment = dict(pair.split("=") for line in lines if line.startswith("ENV ") for pair in line.split()[1:])
    return json.loads(said["ENTRYPOINT"]), json.loads(said["CMD"]), environment, int(said["USER"].split(":")[0])
