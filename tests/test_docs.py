import re
import runpy
import sys
from pathlib import Path

import griffe
import pytest

import w2v_torch

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch, short_fits):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.S)), {"__name__": "example"})
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_the_reference_has_every_public_name():
    """mkdocstrings leaves out whatever has no docstring."""
    package = griffe.load("w2v_torch", search_paths=[ROOT], resolve_aliases=True)
    pages = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.md"))
    for module in [package, *(package[name] for name in w2v_torch._SUBMODULES)]:
        assert f"::: {module.path}\n" in pages
        for member in module.members.values():
            if member.is_public and (member.is_function or member.is_class):
                assert member.has_docstring, member.path


def run_example(name, *arguments, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(ROOT / "scripts/examples" / name))


def test_the_quickstart(tmp_path, monkeypatch, capsys):
    picture = tmp_path / "picture.png"
    flags = "--graphs=10", "--delta=0.03", f"--picture={picture}"
    run_example("block_model.py", *flags, monkeypatch=monkeypatch)
    assert "AUC 1.000" in capsys.readouterr().out
    assert picture.exists()


def test_gradient_descent_raises_simulated_coverage(monkeypatch, capsys):
    run_example("optimise_coverage.py", monkeypatch=monkeypatch)
    before, after = map(float, re.findall(r"simulated ([\d.]+)", capsys.readouterr().out))
    assert after > 1.4 * before
