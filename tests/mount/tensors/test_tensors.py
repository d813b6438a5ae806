"""`ckptfs tensors` beside PyTorch's own figures."""

import os
import pickle
import shutil
import warnings

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import save_file
from torch.distributed.checkpoint.default_planner import DefaultSavePlanner
from torch.distributed.checkpoint.metadata import (
    ChunkStorageMetadata,
    MetadataIndex,
    TensorProperties,
)
from torch.distributed.checkpoint.planner import (
    SavePlan,
    TensorWriteData,
    WriteItem,
    WriteItemType,
)

from ..checkpoints.commands import cut_version
from ..harness.cli import REPOSITORY, ckptfs, ckptfs_json

FLOATS = ["float32", "bfloat16", "float16", "float64", "float8_e4m3fn", "float8_e5m2"]
FIXTURES = REPOSITORY / "tests/formats/fixtures"


class ColumnShards(DefaultSavePlanner):
    """As three ranks of a tensor-parallel job would save."""

    def create_local_plan(self):
        self.shards, items = {}, []
        for name, whole in self.state_dict.items():
            start = 0
            for shard in whole.chunk(3, -1) if whole.dim() else [whole]:
                origin = torch.Size([0] * (whole.dim() - 1) + [start] * min(whole.dim(), 1))
                start += shard.shape[-1] if whole.dim() else 0
                box = ChunkStorageMetadata(origin, shard.shape)
                data = TensorWriteData(box, TensorProperties(whole.dtype), whole.shape)
                items.append(
                    WriteItem(MetadataIndex(name, origin), WriteItemType.SHARD, None, data)
                )
                self.shards[name, origin] = shard.clone()
        return SavePlan(items, planner_data={})

    def resolve_data(self, item):
        return self.shards[item.index.fqn, item.index.offset]


def save(state, path, form):
    path.mkdir()
    if form in ("torch", "legacy"):
        torch.save(state, path / "model.pt", _use_new_zipfile_serialization=form == "torch")
    elif form == "safetensors":
        for shard in 0, 1:
            names = list(state)[shard::2]
            part = {name: state[name].contiguous() for name in names}
            save_file(part, path / f"model-0000{shard + 1}-of-00002.safetensors")
    else:
        with warnings.catch_warnings(action="ignore"):
            planner = ColumnShards() if form == "dcp shards" else None
            dcp.save(state, checkpoint_id=path, no_dist=True, planner=planner)
    return path


def two_states():
    generator = torch.Generator().manual_seed(0)
    before, after = {}, {}
    for name in FLOATS:
        values = torch.randn(701, 503, generator=generator)
        moved = values + (torch.rand(values.shape, generator=generator) < 0.3) * 0.25
        values[3, :3] = moved[3, 1:4] = torch.tensor([torch.nan, torch.inf, -torch.inf])
        values[5, 5] = moved[5, 5] = torch.nan
        before[name], after[name] = (one.to(getattr(torch, name)) for one in (values, moved))
    same = {"scalar": torch.tensor(2.5), "counts": torch.arange(-5, 9), "on": torch.ones(3) > 0}
    return before | same, after | same


def listed(*paths):
    return {one["name"]: one for one in ckptfs_json("tensors", *paths)["tensors"]}


def figures_of(tensor, other=None):
    values = tensor.double()
    figures = {
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "shape": list(tensor.shape),
        "bytes": tensor.numel() * tensor.element_size(),
        "nan": values.isnan().sum().item(),
        "inf": values.isinf().sum().item(),
        "norm": pytest.approx(values[values.isfinite()].norm().item(), rel=1e-9),
    }
    if other is not None:
        other = other.double()
        changed = (values != other) & ~(values.isnan() & other.isnan())
        figures["changed_share"] = pytest.approx(changed.double().mean().item(), rel=1e-9)
        figures["max_difference"] = (values - other).abs().nan_to_num(0, 0).max().item()
    return figures


def assert_agrees(found, state, others=None):
    assert found.keys() == state.keys()
    for name, tensor in state.items():
        expected = figures_of(tensor, others and others[name])
        assert {field: found[name][field] for field in expected} == expected, name


@pytest.mark.parametrize(
    ("form", "other_form"),
    [
        ("torch", "safetensors"),
        ("safetensors", "dcp shards"),
        ("dcp", "legacy"),
        ("dcp shards", "torch"),
    ],
)
def test_the_figures_are_pytorchs_in_each_form(folder, form, other_form):
    before, after = two_states()
    own, other = save(after, folder / "a", form), save(before, folder / "b", other_form)
    assert_agrees(listed(own, other), after, before)
    assert_agrees(listed(own), after)


@pytest.mark.parametrize(
    "name",
    ["float16", "bfloat16", *FLOATS[4:], "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"],
)
def test_each_code_of_a_small_float_has_pytorchs_value(tmp_path, name):
    dtype = getattr(torch, name)
    codes = torch.arange(256**dtype.itemsize).to(
        torch.uint8 if dtype.itemsize == 1 else torch.int16
    )
    state = {"w": codes.view(dtype)}
    torch.save(state, tmp_path / "codes.pt")
    torch.save({"w": state["w"].double()}, tmp_path / "wide.pt")
    found = listed(tmp_path / "codes.pt", tmp_path / "wide.pt")
    assert_agrees(found, state)
    assert found["w"]["changed_share"] == 0


def test_views_are_read_as_pytorch_sees_them(tmp_path):
    big = torch.randn(1500, 1100, generator=torch.Generator().manual_seed(0))
    big[0, 0] = torch.nan
    state = {
        "whole": big,
        "tied": big,
        "transposed": big.T,
        "slice": big[7:900:3, 5:1000:2],
        "column": big[:, 9],
        "expanded": big[1].expand(40, -1),
        "parameter": torch.nn.Parameter(big[2]),
        "channels": torch.randn(4, 8, 5, 6).to(memory_format=torch.channels_last),
    }
    others = {
        name: tensor.detach().contiguous().round(decimals=1) for name, tensor in state.items()
    }
    torch.save(state, tmp_path / "a.pt")
    torch.save(others, tmp_path / "b.pt")
    assert_agrees(listed(tmp_path / "a.pt", tmp_path / "b.pt"), state, others)
    assert_agrees(listed(tmp_path / "b.pt", tmp_path / "a.pt"), others, state)


def test_names_are_matched_past_a_prefix_and_the_rest_are_told(tmp_path):
    weights = {"w": torch.ones(4), "wide": torch.ones(2), "seed": torch.tensor([2**60])}
    torch.save({"model": weights, "extra": torch.ones(0)}, tmp_path / "a.pt")
    changes = {"wide": torch.ones(3), "new": torch.ones(1), "seed": torch.tensor([2**60 + 1])}
    save_file(weights | changes, tmp_path / "b.safetensors")
    result = ckptfs_json("tensors", tmp_path / "a.pt", tmp_path / "b.safetensors")
    shares = {one["name"]: one["changed_share"] for one in result["tensors"]}
    assert shares == {"model.w": 0, "model.wide": None, "model.seed": 1, "extra": None}
    assert sorted(result["only_in_other"]) == ["new", "wide"]


def test_names_are_matched_past_wrappers(tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(2, 3, bias=False))
    weight = module[0].weight.detach()
    torch.save(module, tmp_path / "whole.pt")
    torch.save({"_orig_mod.0.weight": weight}, tmp_path / "compiled.pt")
    torch.save(
        {"ema": {"0.weight": 2 * weight}, "model": {"module.0.weight": weight}}, tmp_path / "ddp.pt"
    )
    for own, other in ("whole", "compiled"), ("compiled", "ddp"):
        (found,) = listed(tmp_path / f"{own}.pt", tmp_path / f"{other}.pt").values()
        assert found["changed_share"] == 0


def test_numpy_gguf_and_tensorflow_files_are_read(tmp_path):
    array = np.asfortranarray(np.arange(12, dtype=np.float32).reshape(3, 4))
    np.savez(tmp_path / "a.npz", w=array)
    torch.save({"w": torch.tensor(array).contiguous()}, tmp_path / "b.pt")
    state = {"w": torch.tensor(array)}
    assert_agrees(listed(tmp_path / "a.npz", tmp_path / "b.pt"), state, state)
    for path, table in ("model.gguf", "model.gguf"), ("bundle", "bundle.data-00000-of-00002"):
        lines = [line.split() for line in (FIXTURES / f"{table}.tensors").read_text().splitlines()]
        values = np.frombuffer(
            bytes.fromhex(next(it[3] for it in lines if it[0] == "float32")), "<f4"
        )
        found = listed(FIXTURES / path)["float32"]
        assert (found["shape"], found["norm"]) == ([2, 3], pytest.approx(np.linalg.norm(values)))
    assert listed(FIXTURES / "model.gguf")["Q4_0"]["norm"] is None


def test_a_version_is_compared_with_the_live_checkpoint(folder):
    before, after = two_states()
    torch.save(before, folder / "last.pt")
    cut_version(folder)
    number = ckptfs_json("versions", folder)["versions"][-1]["number"]
    torch.save(after, folder / "last.pt")
    old = folder / f".ckptfs/versions/{number}/last.pt"
    assert_agrees(listed(folder / "last.pt", old), after, before)
    assert "bfloat16  " in ckptfs("tensors", old).stdout


def test_an_index_stands_for_its_shards(tmp_path):
    state, _ = two_states()
    path = save(state, tmp_path / "a", "safetensors")
    (path / "model.safetensors.index.json").write_text("{}")
    torch.save({"m": torch.ones(1)}, path / "optimizer.pt")
    assert listed(path / "model.safetensors.index.json").keys() == state.keys()


def test_no_pickle_is_run(tmp_path):
    class Runs:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"w": torch.ones(2), "code": Runs()}, tmp_path / "a.pt")
    (tmp_path / ".metadata").write_bytes(pickle.dumps(Runs()))
    assert ".metadata" in ckptfs("tensors", tmp_path, code=1).stderr
    assert list(listed(tmp_path / "a.pt")) == ["w"]
    assert not (tmp_path / "ran").exists()


def test_what_cannot_be_read_is_named_and_never_passed_off_as_whole(tmp_path):
    state, _ = two_states()
    shards = save(state, tmp_path / "shards", "safetensors")
    os.truncate(shards / "model-00002-of-00002.safetensors", 5000)
    assert "00002.safetensors: it is not whole" in ckptfs("tensors", shards, code=1).stderr
    table = save(state, tmp_path / "dcp", "dcp")
    shutil.move(table / "__0_0.distcp", tmp_path)
    assert "__0_0.distcp is missing" in ckptfs("tensors", table, code=1).stderr
    torch.save(torch.ones(1).expand(2**50), tmp_path / "huge.pt")
    assert "far larger" in ckptfs("tensors", tmp_path / "huge.pt", code=1).stderr
    assert "No such file" in ckptfs("tensors", tmp_path / "nothing", code=1).stderr
