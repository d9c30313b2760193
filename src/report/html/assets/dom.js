// Report text enters the page only as text nodes, so no name can become markup.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** The parts of a kernel's name, with a chance to break the line after each. */
const breakable = (name) => name.split(/(?<=::|[^_]_|[<(,])/).flatMap((part) => [part, element("wbr")]);

/** Restores the members that PageData left out because they equal the base's. */
function patch(base, delta) {
  if (delta === null || typeof delta !== "object" || base === null || base === undefined) {
    return delta;
  }
  if (Array.isArray(delta)) return delta.map((item, i) => patch(base[i], item));
  const whole = { ...base };
  for (const key in delta) whole[key] = patch(base[key], delta[key]);
  return whole;
}

const themeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

function meter(pct, kind) {
  const fill = element("span", `fill ${kind}`);
  fill.style.width = `${Math.max(0, Math.min(100, pct ?? 0))}%`;
  return element("span", "meter", fill);
}

const boundClass = (text) => /compute|memory|latency/i.exec(text)?.[0].toLowerCase() ?? "";
