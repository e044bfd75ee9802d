import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_manuals_examples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    for page in ("README.md", "docs/python.md"):
        blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
        names = {}
        for block in blocks:
            exec(block, names)
        assert names["model"].classes_.tolist() == ["no", "yes"]


def test_stata_edf_and_dicom_files_are_learned_from():
    assert runpy.run_path(str(Path(__file__).parents[1] / "examples/readers.py"))["main"]() > 0.9
