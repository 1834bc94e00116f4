import json

import pytest

from benchmarks import __main__ as kernels
from benchmarks import reports
from benchmarks.rounds import turns


def case(title, **seconds):
    return {"title": title, "unit": "GB/s", "work": 8e9, "seconds": seconds}


FIGURES = {
    "card": "H100",
    "cuda": "13.0",
    "cases": {
        "add": case("Add", rutile=[1, 1, 2], cuda=[8, 8, 8], pytorch=[1, 1, 1]),
        "gelu": case("GELU", rutile=[4, 4, 4], cuda=[2, 2, 2]),
        "spmv": case("SpMV", cuda=[1, 1, 1]),
    },
}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "PAGE", tmp_path / "page.md")
    monkeypatch.setattr("sys.argv", ["benchmarks", "--load", str(tmp_path), "--write"])
    reports.PAGE.write_text("Before\n<!-- kernels -->\nold\n<!-- end of kernels -->\nAfter\n")

    def run(figures, main=lambda: reports.Command("kernels", "").run(kernels.measure, kernels.table)):
        (tmp_path / "kernels.json").write_text(json.dumps(figures))
        main()
        return reports.PAGE.read_text()

    return run


def test_saved_figures_replace_the_table_between_its_markers(publish):
    assert publish(FIGURES).splitlines() == [
        "Before",
        "<!-- kernels -->",
        "| Kernel | Unit | Rutile | CUDA C++ | PyTorch | Rutile / CUDA C++ | Rutile / PyTorch |",
        "| --- | --- | --: | --: | --: | --: | --: |",
        "| Add | GB/s | 8 | 1 | 8 | 8.00 | 1.00 |",
        "| GELU | GB/s | 2 | 4 |  | 0.50 |  |",
        "| SpMV | GB/s |  | 8 |  |  |  |",
        "| **Geometric mean** |  |  |  |  | **2.00** | **1.00** |",
        "| **Minimum** |  |  |  |  | **0.50** | **1.00** |",
        "",
        "Measured on an H100, with CUDA 13.0.",
        "<!-- end of kernels -->",
        "After",
    ]


def test_a_failed_or_partial_run_stays_out_of_the_manual(publish):
    with pytest.raises(SystemExit, match="Failed: spmv in rutile"):
        publish(FIGURES | {"failures": ["spmv in rutile"]})
    with pytest.raises(SystemExit, match="every case and contender"):
        publish(FIGURES, kernels.main)
    assert "\nold\n" in reports.PAGE.read_text()


def test_each_round_starts_with_the_next_contender():
    assert "".join(turns("abc", 3)) == "abcbcacab"
