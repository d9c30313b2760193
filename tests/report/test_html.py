"""The HTML report, in headless Chromium."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

WATCH = """<script>
const faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const click = (selector, text) => all(selector).find((n) => n.textContent === text).click();
</script>"""


@pytest.fixture
def browse(show, tmp_path):
    """Opens a report, runs `steps` in it, and returns the object `seen` that they fill."""

    def run(report, steps):
        answer = f"""<script>addEventListener("load", () => {{
          const seen = {{}};
          try {{ {steps} }} catch (error) {{ faults.push(String(error)); }}
          const text = JSON.stringify({{ seen, faults }});
          document.body.replaceChildren(document.createElement("output"));
          document.body.firstChild.append(text);
        }});</script>"""
        page = tmp_path / "page.html"
        text = show(report, "--format", "html").replace("<head>", "<head>" + WATCH, 1)
        page.write_text(text + answer)
        dom = subprocess.run(
            # Chromium's sandbox does not start as root, as in most containers.
            [CHROMIUM, "--headless", "--no-sandbox", "--disable-background-networking"]
            + [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", page.as_uri()],
            capture_output=True,
            check=True,
            timeout=300,
        ).stdout.decode()
        result = json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))
        assert result["faults"] == []
        return result["seen"]

    return run


def test_the_heaviest_kernel_opens_with_every_panel(browse, synthetic):
    small = synthetic.launch(unknown={"stalls": "needs --set full"})
    seen = browse(
        synthetic.report(small, synthetic.detailed()),
        """for (const id of ["verdict", "findings", "memory", "stalls", "source"]) {
             seen[id] = document.getElementById(id).innerText;
           }
           seen.bars = all("#bars .fill").map((fill) => fill.style.width);
           const chart = Chart.getChart("roofline");
           seen.chart = chart.data.datasets.map((set) => set.data.map(({x, y}) => [x, y]));
           const pixels = chart.ctx.getImageData(0, 0, chart.width, chart.height).data;
           seen.inked = pixels.some((value) => value > 0);
           seen.loaded = performance.getEntriesByType("resource").length;
           click("#kernels td", "small");
           seen.next = [...texts("#verdict b"), ...texts("#no-roofline"), ...texts("#stalls")];""",
    )
    assert seen["verdict"] == "MEMORY-BOUND: DRAM is busy."
    assert "est. 3.50x" in seen["findings"] and "Read neighbours." in seen["findings"]
    assert "3 GB read at 3 TB/s" in seen["memory"] and "10.0 % hits" in seen["memory"]
    assert "waiting for data" in seen["stalls"]
    assert "a.cu:42" in seen["source"]
    assert seen["bars"] == ["12%", "0.1%", "0.3%", "75%"]
    assert [[0.25, 9e11]] in seen["chart"]
    assert seen["chart"][0][1] == pytest.approx([33.4 / 4.8, 33.4e12])  # The ridge.
    assert seen["inked"] and seen["loaded"] == 0
    assert seen["next"][0] == "LATENCY-BOUND"
    assert "no FLOPs" in seen["next"][1] and "--set full" in seen["next"][2]


def test_the_kernel_table_sorts_by_value_and_filters_and_pages(browse, synthetic):
    durations = {f"k{i}": 400 * i for i in range(1, 15)} | {"untimed": None}
    seen = browse(
        synthetic.report(*(synthetic.launch(k, duration_ns=ns) for k, ns in durations.items())),
        """const names = () => texts("#kernels td.name");
           click("#kernels button", "Median");
           seen.longest = names().slice(0, 2);
           click("#kernels button", "Median");
           seen.shortest = names().slice(0, 3);
           click("#kernels button", "Next");
           seen.last = names();
           all("#filter")[0].value = "K1";
           all("#filter")[0].dispatchEvent(new Event("input"));
           seen.filtered = names();""",
    )
    assert seen == {
        "longest": ["k14", "k13"],
        "shortest": ["k1", "k2", "k3"],
        "last": ["k13", "k14", "untimed"],
        "filtered": ["k1", "k10", "k11", "k12", "k13", "k14"],
    }


def test_a_launch_that_differs_from_the_typical_one_shows_its_own_values(browse, synthetic):
    seen = browse(
        synthetic.report(synthetic.detailed("k"), synthetic.launch("k", instance=2)),
        """click("#launches td", "launch 2");
           seen.text = all("#verdict")[0].parentElement.innerText;""",
    )
    assert "LATENCY-BOUND" in seen["text"] and "113 kB read" in seen["text"]
    assert not re.search(r"uncoalesced|a\.cu|hits|waiting for", seen["text"])


def test_names_stay_text(browse, synthetic):
    name = synthetic.awkward + "é"
    seen = browse(
        synthetic.named_everywhere(name),
        """seen.images = all("img").length;
           seen.names = ["title", "h1", "#launch-title", "#kernels td", "#source code"]
             .map((selector) => texts(selector)[0]);""",
    )
    assert seen == {"images": 0, "names": [name] * 5}


def test_a_long_name_breaks_between_its_words(browse, synthetic):
    name = "compute_vertical_tendencies_of_potential_temperature"
    seen = browse(
        synthetic.report(synthetic.launch(name)),
        """const cell = all("#kernels td.name")[0];
           cell.style.maxWidth = "160px";
           const lines = new Map();
           for (const node of cell.childNodes) {
             for (let i = 0; i < (node.length ?? 0); ++i) {
               const letter = new Range();
               letter.setStart(node, i);
               letter.setEnd(node, i + 1);
               const top = letter.getBoundingClientRect().top;
               lines.set(top, (lines.get(top) ?? "") + node.data[i]);
             }
           }
           seen.lines = [...lines.values()];""",
    )
    assert "".join(seen["lines"]) == name
    assert len(seen["lines"]) > 1 and all(line.endswith("_") for line in seen["lines"][:-1])


def test_a_source_line_opens_to_its_instructions_and_carries_its_finding(browse):
    seen = browse(
        Path(__file__).parents[1] / "fixtures/analysis/flaws_source.json",
        """all("#kernels tbody tr").find((r) => /::transpose<Flawed/.test(r.textContent)).click();
           const marked = document.querySelector("#source .gain").closest("tr");
           seen.line = marked.innerText;
           seen.closed = texts("#source .instruction");
           marked.click();
           seen.open = texts("#source .instruction");
           seen.finding = document.getElementById("findings").innerText;
           seen.mix = document.getElementById("mix").innerText;""",
    )
    assert "out[x * side + y] =" in seen["line"]
    assert "uncoalesced_access" in seen["line"]
    assert seen["closed"] == []
    assert any("STG" in row and "8 times the sectors needed" in row for row in seen["open"])
    assert re.search(r"memory\.cuh:\d+", seen["finding"])
    assert "integer and address arithmetic" in seen["mix"]


def test_the_timeline_zooms_and_shows_the_inside_of_a_long_kernel(browse, synthetic):
    path = Path(__file__).parents[1] / "fixtures/sampled/known_traffic.json"
    report = json.loads(path.read_text())
    report["survey"]["groups"][1]["label"] = synthetic.awkward
    report["survey"]["groups"][0]["origin"] |= {"nvtx": [synthetic.awkward], "module": "Net/Block"}
    report["survey"]["steps"] = None
    seen = browse(
        report,
        """const chart = Chart.getChart("timeline");
           const span = () => chart.scales.x.max - chart.scales.x.min;
           const at = (share) => {
             const x = chart.chartArea.left + share * chart.chartArea.width;
             return { clientX: chart.canvas.getBoundingClientRect().left + x, cancelable: true };
           };
           seen.whole = span();
           chart.canvas.dispatchEvent(new MouseEvent("mousedown", at(0.25)));
           chart.canvas.dispatchEvent(new MouseEvent("mousemove", at(0.5)));
           chart.canvas.dispatchEvent(new MouseEvent("mouseup", at(0.5)));
           seen.dragged = span();
           chart.canvas.dispatchEvent(new WheelEvent("wheel", { ...at(0.5), deltaY: -1 }));
           seen.wheeled = span();
           click("button", "Next burst");
           seen.burst = span();
           click("button", "Whole run");
           seen.again = span();
           const curves = (id) => Chart.getChart(id).data.datasets;
           const dram = (id) => curves(id).find((set) => set.label === "DRAM");
           const values = (id) => dram(id).data.map((p) => p.y);
           seen.peak = Math.max(...values("timeline"));
           seen.inside = values("inside");
           seen.note = texts("#inside-note")[0];
           seen.kernels = texts("#inside-kernel option");
           seen.tree = texts("#tree summary .what");""",
    )
    assert seen["whole"] == seen["again"] == pytest.approx(3e9, rel=0.05)
    assert seen["dragged"] == pytest.approx(seen["whole"] / 4, rel=0.02)
    assert seen["wheeled"] == pytest.approx(seen["dragged"] / 1.5)
    assert 30e6 < seen["burst"] < 50e6
    assert seen["peak"] > 90
    assert seen["kernels"][0].startswith("three_phases")
    assert seen["kernels"][1].startswith(synthetic.awkward)
    assert seen["inside"][20] > 80
    assert seen["inside"][-1] < 1
    assert "tail" in seen["note"]
    start = seen["tree"].index(f"{synthetic.awkward} range")
    assert seen["tree"][start + 1 : start + 3] == ["Net module", "Block module"]
