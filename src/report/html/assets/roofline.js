const LEVEL_STYLES = {
  L1: { color: "good", pointStyle: "triangle" },
  L2: { color: "latency", pointStyle: "rect" },
  DRAM: { color: "memory", pointStyle: "circle" },
};
const MOST_OTHER_KERNELS = 200;

function scaled(value, unit) {
  const step = Math.max(0, Math.min(6, Math.floor(Math.log10(value) / 3 + 1e-9)));
  const prefix = ["", "k", "M", "G", "T", "P", "E"][step];
  return `${Number((value / 1000 ** step).toPrecision(3))} ${prefix}${unit}`.trim();
}

/** Whole decades around the values. */
function logarithmicAxis(values, title, unit) {
  const low = Math.floor(Math.log10(Math.min(...values) / 1.5));
  const high = Math.ceil(Math.log10(Math.max(...values) * 1.5));
  const decades = Array.from({ length: high - low + 1 }, (_, i) => ({ value: 10 ** (low + i) }));
  return {
    type: "logarithmic",
    min: 10 ** low,
    max: 10 ** high,
    title: { display: true, text: title },
    grid: { color: themeColor("line") },
    afterBuildTicks: (axis) => (axis.ticks = decades),
    ticks: { callback: (value) => scaled(value, unit), maxRotation: 0 },
  };
}

function roof(label, color, data) {
  return { label, data, showLine: true, pointRadius: 0, borderWidth: 2, order: 2, ...inked(color) };
}

const inked = (name) => ({ borderColor: themeColor(name), backgroundColor: themeColor(name) });

/** The memory roofs rise until they meet the arithmetic roof. */
function roofs(levels, { precision, peak_flops_per_s: peak }, xAxis) {
  const sloped = levels.filter((level) => level.peak_bytes_per_s > 0);
  const corner = (level) => (peak ? peak / level.peak_bytes_per_s : xAxis.max);
  const datasets = sloped.map((level) =>
    roof(
      `${level.name} ${scaled(level.peak_bytes_per_s, "B/s")}`,
      LEVEL_STYLES[level.name].color,
      [xAxis.min, corner(level)].map((x) => ({ x, y: x * level.peak_bytes_per_s })),
    ),
  );
  if (!peak) return datasets;
  const start = sloped.length > 0 ? Math.min(...sloped.map(corner)) : xAxis.min;
  const flat = [start, xAxis.max].map((x) => ({ x, y: peak }));
  return [...datasets, roof(`${precision} ${scaled(peak, "FLOP/s")}`, "compute", flat)];
}

function launchDots({ levels, arithmetic }) {
  const placed = levels.filter((level) => level.flops_per_byte > 0 && arithmetic.flops_per_s > 0);
  return placed.map(({ name, flops_per_byte: x }) => ({
    data: [{ x, y: arithmetic.flops_per_s, name: `This launch at ${name}` }],
    pointStyle: LEVEL_STYLES[name].pointStyle,
    pointRadius: 6,
    pointHoverRadius: 8,
    ...inked(LEVEL_STYLES[name].color),
  }));
}

/** Only kernels of the same precision stand under the same roof. */
function kernelDots(kernels, precision) {
  const data = kernels
    .filter(({ arithmetic }) => arithmetic.precision === precision && arithmetic.flops_per_s > 0)
    .filter((kernel) => kernel.dram_flops_per_byte > 0)
    .slice(0, MOST_OTHER_KERNELS)
    .map((k) => ({ x: k.dram_flops_per_byte, y: k.arithmetic.flops_per_s, name: k.cells[0] }));
  const label = data.length > 0 ? "Other kernels, at DRAM" : undefined;
  return { label, data, pointRadius: 3, order: 1, ...inked("muted") };
}

function rooflineOptions(x, y) {
  const describe = ({ raw }) =>
    `${raw.name}: ${scaled(raw.y, "FLOP/s")}, ${scaled(raw.x, "FLOP/byte")}`;
  return {
    animation: false,
    maintainAspectRatio: false,
    scales: { x, y },
    plugins: {
      legend: { labels: { boxWidth: 10, boxHeight: 10, filter: (item) => item.text } },
      tooltip: { filter: ({ raw }) => raw.name, callbacks: { label: describe } },
    },
  };
}

function drawRoofline(launch, otherKernels) {
  Chart.getChart("roofline")?.destroy();
  const { arithmetic, levels } = launch;
  const dots = launchDots(launch);
  byId("chart").hidden = dots.length === 0;
  const why = arithmetic.why_unknown || "no FLOPs or no bytes were counted";
  byId("no-roofline").textContent = dots.length > 0 ? "" : `No roofline: ${why}.`;
  if (dots.length === 0) return;

  dots.push(kernelDots(otherKernels, arithmetic.precision));
  const points = dots.flatMap((dataset) => dataset.data);
  const peak = arithmetic.peak_flops_per_s;
  const usable = (values) => values.filter((value) => value > 0 && Number.isFinite(value));
  const corners = levels.map((level) => peak / level.peak_bytes_per_s);
  const x = logarithmicAxis(usable([...points.map((p) => p.x), ...corners]), "FLOP per byte", "");
  const y = logarithmicAxis(usable([...points.map((p) => p.y), peak]), "FLOP/s", "");
  Chart.defaults.color = themeColor("muted");
  new Chart("roofline", {
    type: "scatter",
    data: { datasets: [...roofs(levels, arithmetic, x), ...dots] },
    options: rooflineOptions(x, y),
  });
}
