"""What one mount has finished, any other sees at once, whatever it saw just before."""

import errno
import mmap
import os

from ..harness.files import MIB, assert_holds, assert_same, fails_with, noise, opened


def test_names_are_seen_by_a_mount_that_had_found_nothing(folders):
    here, there = folders[:2]
    for step in range(10):
        temporary, final = f"tmp-{step}", f"step-{step}"
        assert not (there / temporary).exists() and not (there / final).exists()
        assert len(os.listdir(there)) == step
        (here / temporary).mkdir()
        assert os.listdir(there / temporary) == []
        (here / temporary / "shard").write_text(str(step))
        assert (there / temporary / "shard").read_text() == str(step)
        (here / temporary).rename(here / final)
        assert not (there / temporary / "shard").exists()
        assert (there / final / "shard").read_text() == str(step)


def test_new_bytes_of_the_same_size_and_time_replace_cached_ones(folders):
    here, there = (folder / "file" for folder in folders[:2])
    here.write_bytes(b"")
    with there.open("rb"):  # It keeps the file, and its pages, in use.
        for seed in range(4):
            with here.open("r+b" if seed % 2 else "wb") as file:
                file.write(noise(MIB + 5, seed))
            os.utime(here, (1, 1))
            for _ in range(2):
                assert_holds(there, noise(MIB + 5, seed))
            with there.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view:
                assert_same(view[:], noise(MIB + 5, seed))


def test_attributes_follow(folders):
    here, there = (folder / "file" for folder in folders[:2])
    here.write_text("long enough")
    with there.open("rb") as held:
        there.stat()
        here.write_text("short")
        here.chmod(0o600)
        os.setxattr(here, "user.step", b"7")
        assert os.fstat(held.fileno()).st_size == 5
        assert (there.stat().st_mode & 0o777, os.getxattr(there, "user.step")) == (0o600, b"7")
        with opened(here, os.O_WRONLY | os.O_TRUNC):
            pass
        assert there.stat().st_size == 0


def test_a_removed_file_stays_for_whoever_has_it_open(mounts, folders):
    here, there = (folder / "file" for folder in folders[:2])
    here.write_bytes(noise(3 * MIB, "removed"))
    with there.open("rb") as held:
        here.unlink()
        mounts[0].run("prune", "--all")
        mounts[0].run("gc")
        with fails_with(errno.ENOENT):
            there.stat()
        assert os.fstat(held.fileno()).st_nlink == 0
        assert_same(held.read(), noise(3 * MIB, "removed"))
