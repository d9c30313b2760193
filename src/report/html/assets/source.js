// Draws the annotated source. A line opens to show its instructions.

function codeRow(row, hottest) {
  const marks = row.findings ? element("span", "gain", row.findings) : "";
  const cells = [
    ["place", row.place],
    ["code", element("code", "", row.text), marks],
    ["number", row.share, row.share ? meter((100 * row.pct) / hottest, "latency") : ""],
    ["muted", row.stall],
    ["number", row.executed],
    ["number", row.threads],
    ["compute", row.waste],
  ];
  const kind = row.is_instruction ? "instruction" : "line";
  return element("tr", kind, ...cells.map((cell) => element("td", ...cell)));
}

/** Instructions are drawn only when their line opens, since a kernel may have thousands. */
function lineBody(line, instructions, hottest) {
  const head = codeRow(line, hottest);
  const body = element("tbody", "", head);
  if (instructions.length === 0) return body;
  const button = element("button", "", line.place);
  const show = (open) => {
    button.setAttribute("aria-expanded", open);
    const rows = open ? instructions.map((row) => codeRow(row, hottest)) : [];
    while (head.nextSibling) head.nextSibling.remove();
    for (const row of rows) body.append(row);
  };
  head.firstChild.replaceChildren(button);
  head.addEventListener("click", () => show(button.getAttribute("aria-expanded") !== "true"));
  show(false);
  return body;
}

function drawSource(rows) {
  const lines = [];
  for (const row of rows) {
    if (row.is_instruction) lines.at(-1).instructions.push(row);
    else lines.push({ row, instructions: [] });
  }
  const hottest = lines.reduce((most, { row }) => Math.max(most, row.pct ?? 0), 0.1);
  const names = ["Line", "Code", "Samples", "Main stall", "Executed", "Threads", "Waste"];
  const numbers = [2, 4, 5];
  const heads = names.map((name, i) => element("th", numbers.includes(i) ? "number" : "", name));
  const table = element("table", "", element("thead", "", element("tr", "", ...heads)));
  for (const { row, instructions } of lines) table.append(lineBody(row, instructions, hottest));
  byId("source").replaceChildren(element("div", "scroll", table));
  byId("source-panel").hidden = rows.length === 0;
}

function drawMix(mix) {
  const rows = mix.flatMap((kind) => [
    meter(kind.pct, "compute"),
    element("span", "number", kind.value),
    element("span", "", kind.note),
  ]);
  byId("mix").replaceChildren(...rows);
  byId("mix-panel").hidden = mix.length === 0;
}
