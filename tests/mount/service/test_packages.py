"""The wheel, as pip installs it on a machine that has no toolchain."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from ..harness import machine
from ..harness.cli import BINARY, REPOSITORY, ckptfs
from ..harness.files import MIB, noise
from ..harness.waiting import DEADLINE


def toolchain():
    description = (REPOSITORY / "build/toolchain.ini").read_text()
    return re.search("^toolchain = '(.*)'", description, re.MULTILINE)[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    if BINARY.parents[2] != REPOSITORY / "build":
        pytest.skip("needs the program to be in its build folder")
    environment = os.environ | {"CKPTFS_DIST": str(tmp_path_factory.mktemp("dist"))}
    printed = subprocess.check_output([REPOSITORY / "tools/wheel"], env=environment, text=True)
    return Path(printed.removesuffix("\n"))


def pip_install(*arguments):
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--ignore-installed"]
    subprocess.run([*pip, *arguments], check=True)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("a prefix")
    pip_install("--prefix", prefix, wheel)
    return prefix


@pytest.fixture
def shell(prefix, tmp_path):
    """Runs a script that sees no toolchain, and has a /usr/local, /sbin and /etc of its own."""
    machine.need_fuse()
    machine.need_mount_namespaces()
    prelude = f"""
        for top in /usr/local /etc $(realpath /sbin); do
          mkdir -p upper$top work$top
          mount -t overlay none -o lowerdir=$top,upperdir=upper$top,workdir=work$top $top
        done
        mount -t tmpfs none '{toolchain()}'
        mount -t tmpfs none /run
        trap '! findmnt mnt >/dev/null || umount -il mnt' EXIT
        mkdir mnt
    """
    (tmp_path / "data").write_bytes(noise(3 * MIB))

    def run(script):
        command = ["unshare", "--mount", "sh", "-exc", prelude + script, prefix / "bin/ckptfs"]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=DEADLINE)

    return run


def test_it_is_small_and_nothing_in_it_points_at_the_build(wheel):
    assert "-manylinux_2_28_" in wheel.name
    assert wheel.stat().st_size <= 40_000_000
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            assert toolchain().encode() not in content, name
            assert b"/opt/conda" not in content, name
            assert bytes(REPOSITORY / "src") not in content, name


def test_it_has_the_licences_of_its_libraries(prefix):
    licences = prefix / "share/doc/ckptfs/licenses"
    for name, words in {
        "rocksdb": "Apache License",
        "aws-sdk-cpp": "Apache License",
        "libfuse3": "LESSER GENERAL PUBLIC LICENSE",
        "libstdcxx": "GCC RUNTIME LIBRARY EXCEPTION",
        "libgcc": "Version 3, 29 June 2007",
        "nlohmann_json": "MIT License",
    }.items():
        assert words in (licences / f"{name}.txt").read_text()


def test_it_saves_whatever_libraries_the_shell_names(shell, prefix):
    assert (prefix / "bin/ckptfs").read_bytes().startswith(b"\x7fELF")
    shell("""
        mkdir others
        echo broken >others/libstdc++.so.6
        echo broken >others/libnghttp2.so.14
        LD_LIBRARY_PATH=$PWD/others "$0" mount store mnt --buffer 64M
        cp data mnt
        "$0" umount mnt
        "$0" mount store mnt --buffer 64M
        cmp data mnt/data
        "$0" umount mnt
    """)


def test_one_command_installs_it_for_the_system_and_another_removes_it(shell, tmp_path):
    shell("""
        (umask 077; "$0" install)
        "$0" init store
        mount -t ckptfs $PWD/store mnt -o buffer=64M
        touch /usr/local/libexec/ckptfs/libold.so
        echo libexec/ckptfs/libold.so >>/usr/local/libexec/ckptfs/installed
        "$0" install
        test ! -e /usr/local/libexec/ckptfs/libold.so
        cp data mnt
        umount mnt
        grep -q ^closed store/state
        cd /usr/local
        setpriv --reuid=65534 --clear-groups sh -ec 'bin/ckptfs --version; wc "$@"' - \
          lib/systemd/system/ckptfs@.service share/man/man1/ckptfs.1 \
          share/bash-completion/completions/ckptfs share/zsh/site-functions/_ckptfs
        cd -
        /usr/local/bin/ckptfs install --remove
    """)
    assert files_in(tmp_path / "upper") == set()


def test_it_leaves_the_helpers_of_a_package_alone(shell):
    shell("""
        ln -s /bin/true /sbin/mount.ckptfs
        "$0" install 2>&1 | grep 'another installation'
        test ! -e /usr/local/bin/ckptfs
    """)


def test_it_runs_from_pips_target_and_from_the_unzipped_wheel(shell, wheel, tmp_path):
    pip_install("--target", tmp_path / "target", wheel)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "cache")
    shell("target/bin/ckptfs --version; chmod +x cache/*/scripts/*; cache/*/scripts/* --version")


def test_it_leaves_pips_files_to_pip(shell, prefix):
    before = files_in(prefix)
    shell('"$0" install --prefix "${0%/bin/*}"; "$0" install --prefix "${0%/bin/*}" --remove')
    assert files_in(prefix) == before


def test_it_leaves_the_link_that_pipx_made_and_adds_the_manual(shell, tmp_path):
    shell("""
        mkdir -p local/bin
        ln -s "$0" local/bin
        local/bin/ckptfs install --prefix local
        test -e local/share/man/man1/ckptfs.1
        test "$(ls local/libexec/ckptfs)" = installed
        local/bin/ckptfs install --prefix local --remove
    """)
    assert files_in(tmp_path / "local") == {"bin/ckptfs"}
    assert (tmp_path / "local/bin/ckptfs").is_symlink()


def test_it_replaces_no_other_program(shell, tmp_path):
    shell("""
        install -D data local/bin/ckptfs
        "$0" install --prefix local 2>&1 | grep 'bin/ckptfs belongs to another installation'
        cmp data local/bin/ckptfs
    """)
    assert files_in(tmp_path / "local") == {"bin/ckptfs"}


def test_a_build_has_nothing_to_install(tmp_path):
    assert "not from a wheel" in ckptfs("install", "--prefix", tmp_path, code=1).stderr
    assert os.listdir(tmp_path) == []
