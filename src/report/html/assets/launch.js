// Draws the chosen launch. All wording comes from the card that the terminal shows too.

function drawBars(card) {
  const rows = card.bars.flatMap((bar) => [
    element("b", "", bar.label),
    meter(bar.pct, bar.label === "SM" ? "compute" : "memory"),
    element("span", "number", bar.value),
    element("span", "muted", bar.note),
  ]);
  byId("bars").replaceChildren(...rows);
}

function drawMemory(levels) {
  const most = Math.max(...levels.map((level) => level.bytes ?? 0));
  const parts = [element("div", "unit", element("b", "", "SMs"))];
  for (const level of levels) {
    const pipe = element("div", level.bytes === null ? "pipe unknown" : "pipe");
    pipe.style.width = `${2 + (most > 0 ? (22 * (level.bytes ?? 0)) / most : 0)}px`;
    const traffic = level.traffic.map((text) => element("div", "", text));
    parts.push(
      element("div", "link", pipe, element("div", "traffic", ...traffic)),
      element("div", "unit", element("b", "", level.name), element("span", "muted", level.hits)),
    );
  }
  byId("memory").replaceChildren(...parts);
}

function drawStalls(stalls, whyNone) {
  const rows = stalls.flatMap((stall) => {
    const name = element("span", "", stall.note);
    name.title = stall.label;
    return [meter(stall.pct, "latency"), element("span", "number", stall.value), name];
  });
  const none = element("p", "muted", whyNone ? `Not measured: ${whyNone}` : "Not measured.");
  byId("stalls").replaceChildren(...(rows.length > 0 ? rows : [none]));
}

function drawFindings(findings) {
  const items = findings.map((finding) => {
    const gain = finding.gain ? element("span", "gain", finding.gain) : "";
    return element(
      "li",
      "",
      element("div", "", element("b", "", finding.id), gain, " ", finding.summary),
      element("div", "muted", finding.evidence),
      element("div", "", element("code", "", finding.code)),
      element("div", "good", finding.advice),
    );
  });
  byId("findings").replaceChildren(...items);
  byId("findings").hidden = items.length === 0;
}

/** Fills the element `id` with a table without headings; `classes` go with the columns. */
function drawRows(id, rows, classes) {
  const line = (cells) => element("tr", "", ...cells.map((c, i) => element("td", classes[i], c)));
  const table = element("table", "", element("tbody", "", ...rows.map(line)));
  byId(id).replaceChildren(element("div", "scroll", table));
  byId(id).parentElement.hidden = rows.length === 0;
}

function drawLaunch(launch, kernel, kernels) {
  const { card } = launch;
  byId("launch-title").textContent = card.title;
  byId("launch-heading").replaceChildren(...card.heading.map((text) => element("span", "", text)));
  const headline = element("b", boundClass(card.verdict), card.verdict);
  byId("verdict").replaceChildren(headline, card.reason ? `: ${card.reason}` : "");
  drawFindings(card.findings);
  drawBars(card);
  drawMemory(launch.levels);
  drawStalls(card.stalls, launch.why_no_stalls);
  const name = card.title.endsWith(kernel.name) ? [] : [{ label: "Kernel", text: kernel.name }];
  const fact = ({ label, text }) => [element("dt", "", label), element("dd", "", text)];
  byId("facts").replaceChildren(...[...card.facts, ...name].flatMap(fact));
  drawMix(card.mix);
  drawSource(launch.code);
  drawRows("counters", card.counters.map(({ label, text }) => [label, text]), ["", "number"]);
  drawRoofline(launch, kernels.filter((other) => other !== kernel));
}
