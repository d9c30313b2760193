// Ties the kernel table, the launch table and the chosen launch together.

const kernels = readData("kernel-list").map((kernel, index) => ({ ...kernel, index }));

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

const launchColumns = [
  { heading: "Launch", text: (launch) => launch.card.heading[0], key: (launch) => launch.id },
  { heading: "Range", text: (launch) => launch.range },
  { heading: "Shape", text: (launch) => launch.card.heading[1] },
  { heading: "Duration", text: (l) => l.card.heading[2], key: (l) => l.duration_ns, number: true },
  ...["SM", "L1", "L2", "DRAM"].map((heading, i) => ({
    heading,
    text: (launch) => launch.card.bars[i].value,
    key: (launch) => launch.card.bars[i].pct,
    number: true,
  })),
  { heading: "Bound", text: (launch) => launch.bound, className: (l) => boundClass(l.bound) },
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
  drawLaunch(launchTable.chosen, kernelTable.chosen, kernels);
}

function chooseKernel(kernel) {
  const data = readData(`kernel-${kernel.index}`);
  const typical = patch(readData("base-launch"), data.typical);
  const launches = data.launches.map((delta) => patch(typical, delta));
  const ranged = launches.some((launch) => launch.range);
  launchTable.columns = launchColumns.filter((column) => ranged || column.heading !== "Range");
  launchTable.order = null;
  launchTable.chosen = launches[data.position];
  launchTable.show(launches);
  byId("launch-panel").hidden = launches.length === 1;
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
