from .cli import REPOSITORY

# The recipes' train.py. It waits to be stopped in its second save, or says where it resumes.
TRAINER = """
import argparse, os, signal, struct
parser = argparse.ArgumentParser()
parser.add_argument("--output-dir")
folder = parser.parse_args().output_dir
if latest := os.environ["CKPTFS_LATEST"]:
    print("resuming", os.path.basename(latest), "of", os.path.getsize(latest), "bytes")
    print("beside", *os.listdir(folder))
    raise SystemExit
header = b'{"w":{"dtype":"F32","shape":[65536],"data_offsets":[0,262144]}}'
whole = struct.pack("<Q", len(header)) + header + os.urandom(262144)
with open(f"{folder}/step-1.safetensors", "wb") as file:
    file.write(whole)
with open(f"{folder}/step-2.safetensors", "wb", buffering=0) as file:
    file.write(whole[:100000])
    print("saving", flush=True)
    signal.pause()
"""
RESUMED = "resuming step-1.safetensors of 262215 bytes\nbeside step-1.safetensors\n"


def recipe(heading):
    """The script under that heading of the manual."""
    section = (REPOSITORY / "docs/recipes.md").read_text().split(f"## {heading}\n")[1]
    return section.split("```bash\n")[1].split("```")[0]
