"""A rewrite has to earn what it uploads, and downloads nothing."""

import pytest
import torch
from safetensors.torch import save

from ..harness.files import assert_holds
from ..store.test_deltas import saved_by_deltas, states


def series(step_size):
    generator = torch.Generator().manual_seed(0)
    weights = torch.randn(2_000_000, generator=generator) * 0.02
    for _ in range(4):
        weights = weights + torch.randn(2_000_000, generator=generator) * step_size
        yield save({"weights": weights.to(torch.bfloat16)})


@pytest.mark.parametrize(("step_size", "pays"), [(2e-5, True), (2e-3, False)])
def test_deltas_are_made_only_where_they_save_half(mount, recovered, bucket, step_size, pays):
    saves = list(series(step_size))
    for step, data in enumerate(saves):
        (mount / f"step-{step}.safetensors").write_bytes(data)
    mount.run("gc", "--drop-kept")
    mount.run("sync", "--remote")
    usage, traffic = mount.run("du"), mount.status()["bucket"]
    whole = usage["stored_bytes"] + usage["saved_bytes"]["deltas"]
    assert (saved_by_deltas(mount.path) > 0.25) if pays else (saved_by_deltas(mount.path) == 0)
    assert traffic["downloaded_bytes"] < 10_000
    mount.umount()
    kept = sum(bucket.sizes("packs/").values())
    assert traffic["uploaded_bytes"] - whole < 2 * max(whole - kept, 0) + 200_000
    mount = recovered(mount)
    for step, data in enumerate(saves):
        assert_holds(mount / f"step-{step}.safetensors", data)


def test_a_save_is_not_downloaded_for_the_sake_of_a_delta(mount, recovered, proxy):
    first, second = (save(state) for state in states(2, torch.bfloat16))
    (mount / "step-1.safetensors").write_bytes(first)
    mount.umount()
    mount = recovered(mount)
    (mount / "step-2.safetensors").write_bytes(second)
    mount.run("gc")
    assert saved_by_deltas(mount.path) == 0
    assert proxy.count("GET", "/packs/") == 0
