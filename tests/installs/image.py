"""The Dockerfile's steps, in a minimal Debian from debootstrap. No Docker engine is needed."""

import os
import re
import shutil
from pathlib import Path

from tests.installs.trial import REPOSITORY, run, use

# Not chroot, inside which the kernel refuses the namespaces of Chromium's sandbox.
ENTER = """set -e; root=$1; shift
mount --bind "$root" "$root"; mount -t proc proc "$root/proc"; mount --rbind /dev "$root/dev"
cd "$root"; pivot_root . mnt; umount -l mnt; [ ! -d /workspace ] || cd /workspace; exec "$@"
"""
# What a build would get from its host, to reach the package registries.
_OF_THE_HOST = ("etc/hosts", "etc/resolv.conf", "usr/local/share/ca-certificates")


def check(folder):
    root = folder / "image"
    text = (REPOSITORY / "deploy/Dockerfile").read_text().replace("\\\n", " ")
    steps = re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE)
    [release] = re.fullmatch(r"debian:(\w+)-slim", steps[0][1]).groups()
    run("debootstrap", "--variant=minbase", release, root)
    for name in _OF_THE_HOST:
        if (own := Path("/", name)).exists():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            run("cp", "--recursive", "--dereference", "--no-target-directory", own, root / name)
    env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}
    env |= {name: text for name, text in os.environ.items() if name.upper().endswith(("PIP_CERT", "_PROXY"))}

    def inside(*command, env=env):
        return run("unshare", "--mount", "sh", "-c", ENTER, "sh", root, *command, env=env)

    for kind, words in steps:
        if kind == "RUN":
            inside("sh", "-c", words)
        elif kind == "COPY":
            *sources, target = words.split()
            (root / target[1:]).mkdir(parents=True, exist_ok=True)
            for source in (REPOSITORY / name for name in sources):
                if source.is_dir():
                    shutil.copytree(source, root / target[1:], dirs_exist_ok=True)
                else:
                    shutil.copy(source, root / target[1:])
    user = dict(steps)["USER"]
    as_user = ["setpriv", "--reuid", user, "--regid", user, "--clear-groups", "tini", "--", "guida"]
    own = {"PATH": env["PATH"], "HOME": f"/home/{user}"}
    inside(*as_user, "check", env=own)
    use(lambda *words: inside(*as_user, *words, env=own), root / "workspace")
