"""A refusal names its cause and touches nothing."""

import json

import pytest

from ..harness import machine
from ..harness.cli import ckptfs
from ..harness.files import fingerprint
from ..harness.mount import is_mounted


@pytest.fixture
def idle(new_mount):
    """A mountpoint with no store yet. What a test mounts there by mistake is still unmounted."""
    mount = new_mount()
    mount.expect_sound_store = False
    return mount


def assert_refused(*arguments, naming, untouched, **options):
    before = fingerprint(untouched)
    done = ckptfs(*arguments, code=1, **options)
    assert done.stdout == ""
    for cause in naming:
        assert str(cause) in done.stderr
    assert fingerprint(untouched) == before


def commands_on_a_store(mount):
    return [
        ("mount", mount.store, mount.path),
        *((command, mount.store) for command in ("init", "du", "gc", "check")),
    ]


def test_a_folder_that_holds_something_else(idle, tmp_path):
    idle.store.mkdir()
    (idle.store / "thesis.tex").write_text("years of work")
    for command in commands_on_a_store(idle):
        assert_refused(*command, naming=[idle.store, "not a ckptfs store"], untouched=tmp_path)


def test_a_file_in_place_of_the_store(idle, tmp_path):
    idle.store.write_text("a file")
    for command in commands_on_a_store(idle):
        assert_refused(*command, naming=[idle.store, "Not a directory"], untouched=tmp_path)


def test_init_of_an_existing_store(idle, tmp_path):
    ckptfs("init", idle.store)
    assert_refused("init", idle.store, naming=["already"], untouched=tmp_path)


@pytest.mark.parametrize(
    ("change", "naming"),
    [
        ({"version": 999}, ["999", "newer"]),
        ({"required_features": ["time-travel"]}, ["time-travel"]),
        ({"format": "another program's"}, ["format.json"]),
    ],
    ids=["version", "feature", "foreign"],
)
def test_a_format_that_this_build_does_not_know(idle, tmp_path, change, naming):
    ckptfs("init", idle.store)
    record = idle.store / "format.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    for command in commands_on_a_store(idle):
        assert_refused(*command, naming=naming, untouched=tmp_path)


def test_a_store_or_mountpoint_in_use(idle, new_mount, tmp_path):
    mount = new_mount(idle.store, "first")
    mount.mount("--scrub-every", "0")  # Or it writes a record by itself.
    (mount / "file").write_text("data")
    mount.remount()
    pid = mount.status()["pid"]
    for command in commands_on_a_store(idle):
        assert_refused(*command, naming=["in use", pid, mount.path], untouched=mount.store)
    assert "in use" in ckptfs("mount", tmp_path / "another", mount.path, code=1).stderr
    assert not (tmp_path / "another").exists()
    assert (mount / "file").read_text() == "data"


def test_no_fuse_device(idle, tmp_path):
    machine.need_mount_namespaces()
    hide_dev = 'mount -t tmpfs none /dev && mknod /dev/null c 1 3 && exec "$@"'
    launcher = ["unshare", "--mount", "--propagation", "private", "sh", "-c", hide_dev, "sh"]
    command = ("mount", idle.store, idle.path)
    assert_refused(*command, naming=["/dev/fuse"], untouched=tmp_path, launcher=launcher)


@pytest.mark.parametrize(
    ("options", "naming"),
    [(["-o", "ro,nonsense"], "nonsense"), (["--buffer", "1000T"], "memory")],
    ids=["option", "buffer"],
)
def test_options_that_cannot_work(idle, tmp_path, options, naming):
    assert_refused("mount", idle.store, idle.path, *options, naming=[naming], untouched=tmp_path)
    assert not is_mounted(idle.path)


def test_a_bad_mountpoint(idle, tmp_path):
    (tmp_path / "file").touch()
    for store, mountpoint, cause in [
        (idle.store, tmp_path / "missing", "does not exist"),
        (idle.store, tmp_path / "file", "is not a directory"),
        (idle.path / "store", idle.path, "inside"),
        (idle.path, idle.path, "inside"),
    ]:
        assert_refused("mount", store, mountpoint, naming=[mountpoint, cause], untouched=tmp_path)


def test_paths_outside_any_mount(tmp_path):
    for command in ("umount", "sync", "status", "du", "gc", "check"):
        for path in (tmp_path, tmp_path / "missing"):
            assert_refused(command, path, naming=[path], untouched=tmp_path)


def test_umount_of_a_directory_inside_a_mount(folder):
    assert_refused("umount", folder, naming=["not a mountpoint"], untouched=folder)
    assert is_mounted(folder.parent)
