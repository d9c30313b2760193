// Ties the kernel table, the launch table and the chosen launch together.

const kernels = JSON.parse(byId("kernel-list").textContent);
const launchLines = byId("launch-lines").textContent.split("\n");
const readLaunch = (line, base) => patch(base, JSON.parse(launchLines[line]));

/** A row of the launch table. It is parsed when it is first shown or sorted. */
class LaunchRow {
  constructor(line, base) {
    this.line = line;
    this.base = base;
  }

  get launch() {
    return (this.parsed ??= readLaunch(this.line, this.base));
  }
}

function kernelColumn(heading, i, extra) {
  return { heading, text: (k) => k.cells[i], key: (k) => k.keys[i], number: true, ...extra };
}

const kernelColumns = [
  { heading: "Kernel", text: (kernel) => kernel.cells[0], className: () => "name" },
  ...["Count", "Total", "Median", "Spread"].map((heading, i) => kernelColumn(heading, i + 1)),
  kernelColumn("SM", 5, { meter: "compute" }),
  kernelColumn("Memory", 6, { meter: "memory" }),
  { heading: "Bound", text: (k) => k.cells[7], className: (k) => boundClass(k.cells[7]) },
  { heading: "First finding", text: (kernel) => kernel.finding },
];

const phrase = (i) => (row) => row.launch.card.heading[i];
const bound = (row) => row.launch.bound;

const launchColumns = [
  { heading: "Launch", text: phrase(0), key: (row) => row.launch.id },
  { heading: "Range", text: (row) => row.launch.range },
  { heading: "Shape", text: phrase(1) },
  { heading: "Duration", text: phrase(2), key: (row) => row.launch.duration_ns, number: true },
  ...["SM", "L1", "L2", "DRAM"].map((heading, i) => ({
    heading,
    text: (row) => row.launch.card.bars[i].value,
    key: (row) => row.launch.card.bars[i].pct,
    number: true,
  })),
  { heading: "Bound", text: bound, className: (row) => boundClass(bound(row)) },
];

const kernelTable = new PagedTable(byId("kernels"), kernelColumns, {
  pageSize: 12,
  onChoose: chooseKernel,
});
const launchTable = new PagedTable(byId("launches"), launchColumns, {
  pageSize: 15,
  onChoose: () => {
    redraw();
    byId("launch-title").scrollIntoView({ block: "nearest", behavior: "smooth" });
  },
});

function redraw() {
  drawLaunch(launchTable.chosen.launch, kernelTable.chosen, kernels);
}

function chooseKernel(kernel) {
  const typical = readLaunch(kernel.line, readLaunch(0));
  const row = (_, i) => new LaunchRow(kernel.line + 1 + i, typical);
  const rows = Array.from({ length: kernel.launches }, row);
  launchTable.columns = launchColumns.filter(({ heading }) => typical.range || heading !== "Range");
  launchTable.order = null;
  launchTable.chosen = rows[kernel.typical];
  launchTable.show(rows);
  byId("launch-panel").hidden = rows.length === 1;
  redraw();
}

byId("filter").oninput = ({ target }) => {
  const wanted = target.value.toLowerCase();
  const matches = (kernel) => `${kernel.cells[0]} ${kernel.name}`.toLowerCase().includes(wanted);
  kernelTable.show(kernels.filter(matches));
};
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;

kernelTable.chosen = kernels[0];
kernelTable.show(kernels);
chooseKernel(kernels[0]);
performance.mark("drawn");
