"""The man pages, the completions and the manual, against --help."""

import functools
import os
import pty
import re
import select
import subprocess

import pytest

from ..harness import machine
from ..harness.cli import REPOSITORY, ckptfs
from ..harness.waiting import DEADLINE

FLAG = r"(?<![\w-])--[a-z][a-z-]+"


@functools.cache
def flags_by_command(*words):
    text = ckptfs(*words, "--help").stdout
    if "SUBCOMMANDS:" not in text:
        names = re.findall(r"^  (?:-\w,)? {1,8}(--[a-z-]+)", text, re.MULTILINE)
        return {" ".join(words): set(names) - {"--help"}}
    inner = re.findall(r"^  ([a-z]+) ", text.partition("SUBCOMMANDS:")[2], re.MULTILINE)
    return {key: value for name in inner for key, value in flags_by_command(*words, name).items()}


def manual(installed, page):
    machine.need_program("man")
    command = ["man", "--warnings", "--nh", "--nj", "-l", installed / "share/man" / page]
    environment = os.environ | {"MANWIDTH": "200", "LC_ALL": "C"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def test_the_man_page_has_each_command_and_its_flags(installed):
    text = manual(installed, "man1/ckptfs.1").split("COMMANDS")[1].split("EXIT STATUS")[0]
    sections = re.split(r"^   ckptfs ([a-z]+(?: [a-z]+)?)\b", text, flags=re.MULTILINE)[1:]
    found = {
        name: set(re.findall(rf"^       (?:-\w, )?({FLAG})", body, re.MULTILINE))
        for name, body in zip(sections[::2], sections[1::2], strict=True)
    }
    assert found == flags_by_command()
    assert "--buffer" in found["mount"]


def test_the_config_page_has_each_setting(installed):
    text = manual(installed, "man5/ckptfs.toml.5").split("SETTINGS")[1].split("EXAMPLE")[0]
    headings = re.findall(r"^       ([a-z-]+(?:, [a-z-]+)*)", text, re.MULTILINE)
    names = {name for heading in headings for name in heading.split(", ")}
    flags = {flag[2:] for flag in flags_by_command()["mount"]}
    assert names == flags - {"config"} | {"store", "mountpoint"}
    assert "_netdev" in manual(installed, "man8/mount.ckptfs.8")


def test_the_manual_has_each_command_and_flag():
    text = (REPOSITORY / "docs/commands.md").read_text()
    commands = flags_by_command()
    assert set(re.findall(r"^## (\w+)", text, re.MULTILINE)) == {c.split()[0] for c in commands}
    assert set(re.findall(FLAG, text)) == set().union(*commands.values())


COMPLETIONS = {
    "ckptfs sna": "snapshot",
    "ckptfs snapshot cr": "create",
    "ckptfs snapshot delete a b --dr": "--dry-run",
    "ckptfs mount --bu": "--buffer",
    "ckptfs mount a b --durability cl": "close",
}


@pytest.mark.parametrize("typed", COMPLETIONS)
def test_bash_completes(installed, typed):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _ckptfs; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, installed / "share/bash-completion/completions/ckptfs"]
    done = subprocess.run([*command, *typed.split()], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (COMPLETIONS[typed], "")


def test_zsh_completes(installed, tmp_path):
    machine.need_program("zsh")
    (tmp_path / "a-folder").mkdir()
    (tmp_path / ".zshrc").write_text(f"""
        fpath=({installed}/share/zsh/site-functions $fpath)
        autoload compinit; compinit -uD
        ckptfs() {{ echo "ran <${{@[-1]}}>" }}
    """)
    terminal, its_end = pty.openpty()
    environment = os.environ | {"ZDOTDIR": str(tmp_path), "TERM": "vt100"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], its_end)
    command = ["setsid", "--ctty", "--wait", "zsh", "-di"]
    with subprocess.Popen(command, env=environment, cwd=tmp_path, **streams) as zsh:
        try:
            for typed, whole in (COMPLETIONS | {"ckptfs du a-": "a-folder"}).items():
                os.write(terminal, f"{typed}\t\n".encode())
                seen = ""
                while not (ran := re.search("ran <(.*)>", seen)):
                    assert select.select([terminal], [], [], DEADLINE)[0], seen
                    seen += os.read(terminal, 4096).decode()
                assert ran[1].rstrip("=/") == whole, seen
        finally:
            zsh.kill()
            os.close(terminal)
            os.close(its_end)
