import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(sys.platform == "win32", reason="Releases are built on Linux")
def test_a_release_links_to_its_source_and_its_issues(tmp_path):
    steps = yaml.safe_load((ROOT / ".github/workflows/release.yml").read_text())["jobs"]["build"]["steps"]
    script = next(step["run"] for step in steps if "links" in step.get("name", ""))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    place = {"GITHUB_SERVER_URL": "https://example.org", "GITHUB_REPOSITORY": "a/b"}
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=os.environ | place, check=True)
    links = tomllib.loads((tmp_path / "pyproject.toml").read_text("utf-8"))["project"]["urls"]
    assert (links["Source Code"], links["Bug Tracker"]) == ("https://example.org/a/b", "https://example.org/a/b/issues")
