import errno
import os

import pytest

from ..harness.cli import ckptfs, ckptfs_json
from ..harness.files import MIB, fails_with

PLACES = 'store = "store"\nmountpoint = "mnt"\n'


@pytest.fixture
def configured(new_mount, tmp_path):
    def mount_with(text, *flags):
        mount = new_mount()
        ckptfs("init", mount.store)
        (tmp_path / "a.toml").write_bytes(text.encode())
        ckptfs("mount", "--config", tmp_path / "a.toml", *flags, cwd="/")
        mount.adopt_daemon()
        return mount

    return mount_with


@pytest.mark.parametrize(
    "text",
    [
        PLACES + 'buffer = "24m"\nscrub-every = "90min"\n',
        PLACES + "buffer = 25_165_824  # bytes\nscrub_every = 0\n",
        "\ufeff" + (PLACES + "buffer = '24 MiB'").replace("\n", "\r\n"),
    ],
    ids=["plain", "numbers", "BOM and CRLF"],
)
def test_settings_and_paths_come_from_the_file(configured, text):
    mount = configured(text)
    status = mount.status()
    assert (status["store"], status["buffer_bytes"]) == (str(mount.store), 24 * MIB)


def test_flags_win(configured):
    text = PLACES + 'buffer = "24M"\nforeground = true\noptions = ["ro", "noexec"]\n'
    mount = configured(text, "--buffer", "16M", "--foreground=false", "-o", "rw")
    assert mount.status()["buffer_bytes"] == 16 * MIB
    assert os.statvfs(mount.path).f_flag & (os.ST_RDONLY | os.ST_NOEXEC) == os.ST_NOEXEC


def test_options_and_the_log(configured, tmp_path):
    mount = configured(PLACES + 'options = "ro,nofail,buffer=12M"\nlog = "messages"\n')
    assert mount.status()["buffer_bytes"] == 12 * MIB
    with fails_with(errno.EROFS):
        (mount / "a").touch()
    assert "mounted" in (tmp_path / "messages").read_text()
    assert not (mount.store / "log").exists()


def test_check_finds_the_mount_or_else_its_store(configured, tmp_path):
    mount = configured(PLACES + 'buffer = "8M"')
    (mount / "a").write_text("a")
    report = ckptfs_json("check", "--config", tmp_path / "a.toml")
    assert (report["files"], report["audited_counts"]) == (1, False)
    mount.umount()
    report = ckptfs_json("check", "--config", tmp_path / "a.toml")
    assert (report["files"], report["audited_counts"]) == (1, True)


MISTAKES = {
    'bufer = "4G"': "line 3: there is no setting 'bufer'; did you mean buffer?",
    'buffer_size = "4G"': "did you mean buffer?",
    "no-detlas = true": "did you mean no-deltas?",
    'colour = "red"': "line 3: there is no setting 'colour'; see",
    "buffer = 4G": 'write buffer = "4G"',
    "buffer: 4G": 'write buffer = "4G"',
    'buffer = "4 gigs"': "line 3: buffer: '4 gigs' is not a size",
    "buffer = 4": "line 3: buffer: it must be at least 8.0 MiB",
    "buffer = 1.5": "line 3: buffer: write its SIZE in quotes",
    'no-deltas = "yes"': "line 3: no-deltas: write true or false",
    "no-deltas = True": "line 3",
    'durability = "fast"': "line 3: durability: 'fast' is neither ordered nor close",
    'store = "other"': "line 3",
    "no-deltas = true\nno_deltas = false": "no-deltas is set twice",
    'options = ["alow_other"]': "did you mean allow_other?",
    "scrub-every = 7": "line 3: scrub-every: 7 needs a unit",
    "[mount]": "line 3: there are no sections",
    'metrics = "everywhere"': "line 3: metrics: 'everywhere' is not a port",
    'log = "a\\u0000b"': "NUL",
    "#" * 20000: "over 16 KiB",
    ".".join("a" * 8000) + " = 1": "line 3",
}


@pytest.mark.parametrize("line", MISTAKES, ids=lambda line: line[:30])
def test_a_mistake_gets_its_line_and_changes_nothing(tmp_path, line):
    (tmp_path / "a.toml").write_text(PLACES + line + "\n")
    done = ckptfs("mount", "--config", "a.toml", code=2, cwd=tmp_path)
    assert "a.toml" in done.stderr
    assert MISTAKES[line] in done.stderr
    assert os.listdir(tmp_path) == ["a.toml"]


def test_a_file_that_is_missing_or_incomplete(tmp_path):
    config = tmp_path / "a.toml"
    assert "No such file" in ckptfs("mount", "--config", config, code=2).stderr
    assert "Is a directory" in ckptfs("mount", "--config", tmp_path, code=2).stderr
    config.write_text('store = "store"')
    assert "needs a line mountpoint" in ckptfs("mount", "--config", config, code=2).stderr
    config.write_text(PLACES, encoding="utf-16")
    assert "not UTF-8" in ckptfs("mount", "--config", config, code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["unmount", "mnt"], "did you mean umount?"),
        (["snapshot", "craete"], "did you mean create?"),
        (["mount", "store", "mnt", "--bufer=1G"], "did you mean --buffer?"),
        (["mount", "store", "mnt", "-o", "buffer=lots"], "the option buffer: 'lots' is not a size"),
        (["policy", "run", "--max-age", "7"], "7 needs a unit"),
        (["--json", "status", "."], "flags follow the command"),
        (["snapshot", "run", "a"], "there are create, list, delete"),
        (["du", "a", "b"], "'b' is one argument too many"),
    ],
)
def test_a_mistyped_command_line_gets_advice(tmp_path, arguments, advice):
    assert advice in ckptfs(*arguments, code=2, cwd=tmp_path).stderr
    assert os.listdir(tmp_path) == []


def test_a_store_and_its_mount_are_not_taken_for_each_other(mount):
    for command in ("versions", "umount"):
        assert f"name its mount, {mount.path}" in ckptfs(command, mount.store, code=1).stderr
    assert "name that mount" in ckptfs("du", mount.store, code=1).stderr
    mount.umount()
    assert "not mounted" in ckptfs("status", mount.store, code=1).stderr
    swapped = ckptfs("mount", mount.path, mount.store, "--buffer", "8M", code=1)
    assert "the order is" in swapped.stderr
    assert os.listdir(mount.path) == []


def test_a_config_file_never_makes_a_store(new_mount, tmp_path):
    mount = new_mount()
    (tmp_path / "a.toml").write_text(PLACES)
    for _ in "absent", "empty":
        assert (
            "is its disk mounted?"
            in ckptfs("mount", "--config", tmp_path / "a.toml", code=1).stderr
        )
        mount.store.mkdir(exist_ok=True)
        assert not any(mount.store.iterdir())


@pytest.mark.parametrize(
    "store", ["gs://bucket/run", "S3://bucket/run", "s3:/b/run", "$HOME/x", "${SCRATCH}/x"]
)
def test_no_folder_is_made_of_a_url_or_a_variable(tmp_path, store):
    (tmp_path / "mnt").mkdir()
    for command in (
        ["init", store],
        ["mount", store, "mnt"],
        ["recover", store, "--blobs", "s3://b/p"],
    ):
        ckptfs(*command, cwd=tmp_path, code={1, 2})
    assert [path.name for path in tmp_path.iterdir()] == ["mnt"]
