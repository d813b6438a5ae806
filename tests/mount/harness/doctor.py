from .cli import ckptfs_json


def findings(*arguments, code=0, **options):
    """Doctor's checks, by name."""
    result = ckptfs_json("doctor", *arguments, code=code, **options)
    assert result["ok"] == (code == 0)
    for check in result["checks"]:
        assert (check["fix"] is None) == (check["verdict"] == "ok")
    return {check["name"]: check for check in result["checks"]}
