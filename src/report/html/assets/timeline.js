// The sampled counters over time: of each GPU, and inside long kernels.

const timelineData = JSON.parse(byId("timeline-data").textContent);
const TRACKS = {
  sm_pct: ["SM", "#e08a1e"],
  tensor_pct: ["Tensor", "#d6453d"],
  fp64_pipe_pct: ["FP64", "#a0522d"],
  l1_pct: ["L1", "#2e9e6b"],
  l2_pct: ["L2", "#9a63cf"],
  dram_pct: ["DRAM", "#2f7de1"],
  pcie_pct: ["PCIe", "#18a5b5"],
  nvlink_pct: ["NVLink", "#c2569b"],
  warps_pct: ["Warps", "#8a94a3"],
};
const STRIP_PIXELS = 14;
const NARROWEST_NS = 50e3;

/** With enough digits to tell apart the ticks of an axis that spans `spanNs`. */
function timeText(ns, spanNs) {
  const [unit, size] = ns >= 1e9 ? ["s", 1e9] : ns >= 1e6 ? ["ms", 1e6] : ["us", 1e3];
  const digits = Math.min(6, Math.max(0, Math.ceil(Math.log10((20 * size) / spanNs))));
  return `${(ns / size).toFixed(digits)} ${unit}`;
}

/** Two points a span, so that a value is level over its span and a null leaves a gap. */
function trackDataset({ time_ns: times }, { field, pct }, hidden) {
  const [label, color] = TRACKS[field];
  const data = pct.flatMap((y, i) => [times[i], times[i + 1]].map((x) => ({ x, y, span: i })));
  return { label, data, hidden, borderColor: color, backgroundColor: color };
}

function shade(chart, fromNs, toNs, top, height, color) {
  const { left, right } = chart.chartArea;
  const [from, to] = [fromNs, toNs].map((ns) => chart.scales.x.getPixelForValue(ns));
  if (to < left || from > right) return;
  chart.ctx.fillStyle = color;
  chart.ctx.fillRect(Math.max(from, left), top, Math.min(to, right) - Math.max(from, left), height);
}

/** Draws the kernels' strip, the tail, and the stretch that is being dragged over. */
const marks = (course) => ({
  beforeDatasetsDraw(chart) {
    const { top, height } = chart.chartArea;
    const times = course.time_ns;
    course.groups.forEach((group, i) => {
      const color = `hsl(${(group * 137.5) % 360} 55% 58%)`;
      if (group !== null) shade(chart, times[i], times[i + 1], top, STRIP_PIXELS, color);
    });
    const end = times.at(-1);
    const range = chart.dragged ?? (course.tail_pct && [end * (1 - course.tail_pct / 100), end]);
    if (range) shade(chart, Math.min(...range), Math.max(...range), top, height, "#8a94a333");
  },
});

function drawCourse(id, course, hiddenFields) {
  Chart.getChart(id)?.destroy();
  Chart.defaults.color = themeColor("muted");
  const times = course.time_ns;
  const grid = { color: themeColor("line") };
  const isHidden = ({ field, pct }) => hiddenFields.includes(field) || !pct.some((y) => y >= 1);
  const tracks = Object.keys(TRACKS).flatMap((f) => course.tracks.filter((t) => t.field === f));
  function tick(ns) {
    return timeText(ns, this.max - this.min);
  }
  const title = ([{ raw }]) => {
    const [start, end] = times.slice(raw.span, raw.span + 2);
    return [timeText(start, 10 * (end - start)), timelineData.labels[course.groups[raw.span]] ?? []];
  };
  return new Chart(id, {
    type: "line",
    data: { datasets: tracks.map((track) => trackDataset(course, track, isHidden(track))) },
    plugins: [marks(course)],
    options: {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      interaction: { mode: "index", intersect: false },
      elements: { point: { radius: 0 }, line: { borderWidth: 1.5 } },
      scales: {
        x: {
          type: "linear",
          min: times[0],
          max: times.at(-1),
          grid,
          ticks: { callback: tick, maxRotation: 0, includeBounds: false },
        },
        y: {
          min: 0,
          max: course.groups.some((group) => group !== null) ? 108 : 100,
          grid,
          title: { display: true, text: "% of peak" },
          ticks: { stepSize: 20, includeBounds: false },
        },
      },
      plugins: {
        legend: { labels: { boxWidth: 10, boxHeight: 10 } },
        tooltip: {
          filter: ({ raw }) => raw.y !== null,
          callbacks: {
            title: (items) => (items.length > 0 ? title(items).flat() : ""),
            label: ({ dataset, raw }) => `${dataset.label} ${raw.y} %`,
          },
        },
      },
    },
  });
}

/** Fills a list with the courses' titles, and draws the chosen one now and at each change. */
function offer(id, courses, draw) {
  const list = byId(id);
  list.append(...courses.map((course) => element("option", "", course.title)));
  list.onchange = () => draw(courses[list.selectedIndex]);
  list.onchange();
}

/** The stretches in which the timeline has each fine sample by itself. */
function burstsOf({ time_ns: times }) {
  const bursts = [];
  for (let i = 0; i + 1 < times.length; i++) {
    if (times[i + 1] - times[i] >= NARROWEST_NS) continue;
    const last = bursts.at(-1);
    if (last?.[1] === times[i]) last[1] = times[i + 1];
    else bursts.push([times[i], times[i + 1]]);
  }
  return bursts.filter(([from, to]) => to - from > 20 * NARROWEST_NS);
}

function drawTimeline(course) {
  const chart = drawCourse("timeline", course, ["l1_pct", "l2_pct", "warps_pct"]);
  const [first, last] = [course.time_ns[0], course.time_ns.at(-1)];
  const show = (from, to) => {
    const span = Math.min(Math.max(to - from, NARROWEST_NS), last - first);
    const min = Math.min(Math.max(from, first), last - span);
    Object.assign(chart.options.scales.x, { min, max: min + span });
    chart.update();
  };
  const zoom = (factor, around) => {
    const { min, max } = chart.scales.x;
    const at = around ?? (min + max) / 2;
    show(at - (at - min) * factor, at + (max - at) * factor);
  };
  const timeAt = (event) => chart.scales.x.getValueForPixel(event.offsetX);
  const canvas = chart.canvas;
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.5 : 1 / 1.5, timeAt(event));
  };
  canvas.onmousedown = (event) => (chart.dragged = [timeAt(event), timeAt(event)]);
  canvas.onmousemove = (event) => {
    if (!chart.dragged) return;
    chart.dragged[1] = timeAt(event);
    chart.draw();
  };
  canvas.onmouseup = canvas.onmouseleave = () => {
    const [from, to] = (chart.dragged ?? [0, 0]).sort((a, b) => a - b);
    chart.dragged = undefined;
    if (to - from > (chart.scales.x.max - chart.scales.x.min) / 200) show(from, to);
  };
  byId("zoom-in").onclick = () => zoom(1 / 3);
  byId("zoom-out").onclick = () => zoom(3);
  byId("zoom-all").onclick = () => show(first, last);
  const bursts = burstsOf(course);
  let next = 0;
  byId("zoom-burst").hidden = bursts.length === 0;
  byId("zoom-burst").onclick = () => show(...bursts[next++ % bursts.length]);
}

const sampledGpus = timelineData.gpus.filter((course) => course.time_ns.length > 1);
byId("timeline-panel").hidden = sampledGpus.length === 0;
byId("timeline-gpu").hidden = sampledGpus.length === 1;
if (sampledGpus.length > 0) offer("timeline-gpu", sampledGpus, drawTimeline);
byId("inside-panel").hidden = timelineData.insides.length === 0;
if (timelineData.insides.length > 0) {
  offer("inside-kernel", timelineData.insides, (course) => {
    byId("inside-note").textContent = course.note;
    drawCourse("inside", course, ["l2_pct"]);
  });
}
