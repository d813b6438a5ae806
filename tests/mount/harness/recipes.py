from .cli import REPOSITORY


def recipe(heading):
    """The script under that heading of the manual."""
    section = (REPOSITORY / "docs/recipes.md").read_text().split(f"## {heading}\n")[1]
    return section.split("```bash\n")[1].split("```")[0]
