import subprocess
import sys
from pathlib import Path


def bench(*words):
    command = [sys.executable, "-m", "benchmarks", *map(str, words)]
    return subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)


def test_benchmarks_are_listed_and_run_by_name():
    listed = dict(line.split(maxsplit=1) for line in bench("--help").stdout.split("benchmarks:\n")[1].splitlines())
    assert listed["live"].startswith("Rate, latency")
    assert "speed" in listed and "cases" not in listed
    assert "--piled" in bench("grasps", "--help").stdout
    assert bench("cases").returncode == 2


def test_smallest_case_finds_an_object(tmp_path):
    case = "--methods spin --interfaces api cli --sizes 320x240 --objects 2 --frames 1"
    done = bench(*case.split(), "--cache", tmp_path)
    assert done.returncode == 0, done.stderr
    headings, _, *lines = ([cell.strip() for cell in line.split("|")] for line in done.stdout.splitlines())
    api, cli, peer = (dict(zip(headings, line, strict=True)) for line in lines)
    assert [row["Through"] for row in (api, cli, peer)] == ["api", "cli", "peer"]
    for row in (api, cli):
        assert (row["Image"], row["Wrong"]) == ("320x240", "0")
        assert row["Recall"] in ("0.50 (1/2)", "1.00 (2/2)")  # the bracket is half hidden
    assert {file.stem for file in tmp_path.rglob("*.npz")} == {"bracket", "elbow"}
