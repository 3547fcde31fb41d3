"use strict";
// Names come from a recording, so they reach the page only through textContent and fillText.

const element = id => document.getElementById(id);
const profile = JSON.parse(element("profile").textContent);

// The call paths are in preorder, in columns. Node 0 is the root, and `ends[node]` is the first node after its subtree.
const { depths, functions, calls, guessed } = profile;
const nodeCount = depths.length;
const parents = new Int32Array(nodeCount), ends = new Int32Array(nodeCount);
for (let node = 0, path = []; node < nodeCount; node++) {
  parents[node] = node ? path[depths[node] - 1] : -1;
  path[depths[node]] = node;
  ends[node] = node + 1;
}
for (let node = nodeCount - 1; node > 0; node--) ends[parents[node]] = Math.max(ends[parents[node]], ends[node]);

function withTotals(own, format) {
  const total = Float64Array.from(own);
  for (let node = own.length - 1; node > 0; node--) total[parents[node]] += total[node];
  return { own, total, format };
}

const count = new Intl.NumberFormat("en-US").format;
function duration(nanoseconds) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => nanoseconds >= size) ?? [];
  return size ? `${(nanoseconds / size).toFixed(2)} ${unit}` : `${nanoseconds} ns`;
}

const weights = { instructions: withTotals(profile.instructions, count) };
if (profile.time) weights.time = withTotals(profile.time, duration);

const view = { weight: weights[profile.weight], zoomed: 0, matches: null, open: new Set() };

const nameOf = node => profile.names[functions[node]];
const labelOf = node => nameOf(node) + (guessed[node] ? " ?" : "");
const binaryOf = node => profile.binaries[profile.binary_of[functions[node]]];
const percent = (part, whole) => `${(100 * part / (whole || 1)).toFixed(2)}%`;

function childrenOf(node) {
  const children = [];
  for (let child = node + 1; child < ends[node]; child = ends[child]) children.push(child);
  return children;
}

function pathTo(node) {
  const path = [];
  for (; node >= 0; node = parents[node]) path.push(node);
  return path.reverse();
}

// The flame graph. The canvas is only as tall as the pane, and frames narrower than a pixel are not visited.

const ROW = 19, NARROWEST = 0.5;
const graph = element("graph"), canvas = element("flames"), pen = canvas.getContext("2d");
let frameRows = [];

function layOut() {
  const total = view.weight.total, width = graph.clientWidth, scale = width / (total[view.zoomed] || 1);
  frameRows = pathTo(view.zoomed).map(node => [{ node, x: 0, width }]);
  for (let row = frameRows.at(-1); ; frameRows.push(row)) {
    const next = [];
    for (let { node, x } of row) {
      for (const child of childrenOf(node)) {
        const width = total[child] * scale;
        if (width >= NARROWEST) next.push({ node: child, x, width });
        x += width;
      }
    }
    if (!next.length) break;
    row = next;
  }
  const height = Math.min(frameRows.length * ROW, Math.floor(innerHeight * 0.58));
  canvas.style.height = `${height}px`;
  element("extent").style.height = `${frameRows.length * ROW - height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  // A scroll bar that has just come or gone changes the width, and the observer below then lays out again.
  draw();
}

const HUES = [28, 200, 130, 48, 345, 170, 80];
function colourOf(node) {
  if (view.matches) return view.matches[functions[node]] ? "#b9a3f5" : "#dcdfe5";
  if (!binaryOf(node)) return "#d3d7df";
  let hash = 0;
  for (const character of nameOf(node).slice(0, 64)) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  // Binary 0 is the empty name, and the others are ranked by their instructions.
  const hue = HUES[(profile.binary_of[functions[node]] - 1) % HUES.length];
  return `hsl(${hue + hash % 25 - 12} 85% ${68 + hash % 11}%)`;
}

function draw() {
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  pen.font = "12px ui-monospace, monospace";
  pen.textBaseline = "middle";
  const letter = pen.measureText("m").width, top = graph.scrollTop;
  const last = Math.min(frameRows.length, (top + canvas.clientHeight) / ROW);
  for (let depth = Math.max(0, Math.floor(top / ROW)); depth < last; depth++) {
    const y = depth * ROW - top;
    for (const { node, x, width } of frameRows[depth]) {
      pen.globalAlpha = depth < depths[view.zoomed] || guessed[node] ? 0.6 : 1;
      pen.fillStyle = colourOf(node);
      pen.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
      const label = labelOf(node), room = Math.floor((width - 7) / letter);
      if (room < 3) continue;
      pen.globalAlpha = 1;
      pen.fillStyle = "#1f2430";
      pen.fillText(label.length > room ? `${label.slice(0, room - 1)}…` : label, x + 4, y + ROW / 2, width - 6);
    }
  }
}

function nodeAt({ offsetX, offsetY }) {
  const row = frameRows[Math.floor((offsetY + graph.scrollTop) / ROW)] ?? [];
  return row.find(({ x, width }) => x <= offsetX && offsetX < x + width)?.node;
}

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function showTip(event) {
  const node = nodeAt(event), tip = element("tip");
  tip.hidden = node === undefined;
  if (tip.hidden) return;
  const lines = Object.entries(weights).map(([name, { own, total, format }]) =>
    `${name}: ${format(total[node])} (${percent(total[node], total[0])}), own ${format(own[node])}`);
  if (binaryOf(node)) lines.push(`calls: ${count(calls[node])}`, binaryOf(node));
  if (guessed[node]) lines.push("Guessed: the trace does not show this frame being called from here.");
  tip.replaceChildren();
  add(tip, "b", nameOf(node));
  add(tip, "span", lines.join("\n"));
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

// The call tree. Only open rows exist, and a node with very many children shows them a page at a time.

const PAGE = 200;
const childrenShown = new Map();

function heaviestFirst(node) {
  return childrenOf(node).sort((a, b) => view.weight.total[b] - view.weight.total[a]);
}

function openHotPath(node) {
  for (let levels = 0; node !== undefined && levels < 12; levels++) {
    view.open.add(node);
    node = heaviestFirst(node).find(child => view.weight.total[child] * 3 >= view.weight.total[node]);
  }
}

function addRow(rows, node) {
  const { own, total, format } = view.weight, row = add(rows, "tr"), isOpen = view.open.has(node);
  row.classList.toggle("zoomed", node === view.zoomed);
  row.classList.toggle("guessed", guessed[node] === 1);
  row.classList.toggle("match", view.matches?.[functions[node]] === true);
  const share = percent(total[node], total[0]);
  add(row, "td", share, "share").style.setProperty("--share", share);
  for (const text of [format(total[node]), format(own[node]), binaryOf(node) && count(calls[node])]) add(row, "td", text);
  const name = add(row, "td", "", "name"), isLeaf = ends[node] === node + 1;
  name.style.paddingLeft = `${depths[node] * 12}px`;
  const toggle = add(name, "button", isLeaf ? "" : isOpen ? "▾" : "▸", "toggle");
  toggle.disabled = isLeaf;
  toggle.ariaExpanded = isOpen;
  toggle.id = `toggle-${node}`;
  toggle.onclick = event => {
    event.stopPropagation();
    if (!view.open.delete(node)) openHotPath(node);
    showTree();
    element(toggle.id).focus();
  };
  add(name, "span", labelOf(node), "label").title = nameOf(node);
  add(row, "td", binaryOf(node).split("/").at(-1), "binary").title = binaryOf(node);
  row.onclick = () => zoom(node);
}

function addMoreRow(rows, node, hidden) {
  const row = add(rows, "tr");
  add(row, "td").colSpan = 4;
  add(row, "td", `… ${count(hidden)} more`, "name").style.paddingLeft = `${depths[node] * 12 + 30}px`;
  row.onclick = () => {
    childrenShown.set(node, (childrenShown.get(node) ?? PAGE) + PAGE);
    showTree();
  };
}

function showTree() {
  const rows = document.createDocumentFragment(), zoomedPath = new Set(pathTo(view.zoomed));
  for (const due = [{ node: 0 }]; due.length; ) {
    const { node, hidden } = due.pop();
    if (hidden) {
      addMoreRow(rows, node, hidden);
      continue;
    }
    addRow(rows, node);
    if (!view.open.has(node)) continue;
    const children = heaviestFirst(node), limit = childrenShown.get(node) ?? PAGE;
    const shown = children.filter((child, rank) => rank < limit || zoomedPath.has(child));
    if (shown.length < children.length) due.push({ node, hidden: children.length - shown.length });
    for (const child of shown.reverse()) due.push({ node: child });
  }
  element("rows").replaceChildren(rows);
}

// What the user does.

function zoom(node) {
  view.zoomed = node;
  pathTo(node).forEach(ancestor => view.open.add(ancestor));
  element("reset").disabled = node === 0;
  layOut();
  graph.scrollTop = Math.max(0, depths[node] - 3) * ROW;
  draw();
  showTree();
  document.querySelector("tr.zoomed").scrollIntoView({ block: "nearest" });
}

function matcher(query) {
  const pattern = /^\/(.+)\/$/.exec(query), text = query.toLowerCase();
  if (!pattern) return name => name.toLowerCase().includes(text);
  const expression = new RegExp(pattern[1]);
  return name => expression.test(name);
}

function search() {
  const query = element("search").value.trim(), total = view.weight.total;
  let status = "";
  try {
    view.matches = query ? profile.names.map(matcher(query)) : null;
  } catch {
    [view.matches, status] = [null, "Not a valid pattern"];
  }
  if (view.matches) {
    // A match inside a match is already counted.
    let sum = 0, found = false;
    for (let node = 1; node < nodeCount; ) {
      if (view.matches[functions[node]]) [sum, found, node] = [sum + total[node], true, ends[node]];
      else node++;
    }
    status = found ? `Matched ${percent(sum, total[0])}` : "No match";
  }
  element("matches").textContent = status;
  draw();
  showTree();
}

// Zooms to the heaviest path that ends in a match, which may be too narrow to click.
function zoomToMatch() {
  let best = 0, most = -1;
  for (let node = 1; view.matches && node < nodeCount; node++) {
    if (view.matches[functions[node]] && view.weight.total[node] > most) [best, most] = [node, view.weight.total[node]];
  }
  if (best) zoom(best);
}

canvas.onclick = event => zoom(nodeAt(event) ?? view.zoomed);
canvas.onmousemove = showTip;
canvas.onmouseleave = () => { element("tip").hidden = true; };
graph.onscroll = draw;
element("reset").onclick = () => zoom(0);
element("search").oninput = search;
element("search").onkeydown = event => { if (event.key === "Enter") zoomToMatch(); };
element("weight").onchange = event => {
  view.weight = weights[event.target.value];
  layOut();
  search();
};
onkeydown = event => {
  if (event.target === element("search")) return;
  if (event.key === "Escape") zoom(0);
  if (event.key === "/") {
    event.preventDefault();
    element("search").focus();
  }
};
onresize = layOut;
new ResizeObserver(() => { if (frameRows[0]?.[0].width !== graph.clientWidth) layOut(); }).observe(graph);

const threadNames = heaviestFirst(0).map(nameOf);
element("title").textContent = threadNames.slice(0, 3).join(", ") + (threadNames.length > 3 ? ", …" : "") || "Empty trace";
document.title = `${element("title").textContent} – ptframe`;
element("summary").textContent = [
  `${count(weights.instructions.total[0])} instructions`,
  ...weights.time ? [duration(weights.time.total[0])] : [],
  `${count(nodeCount - 1 - threadNames.length)} call paths`,
].join(" · ");
element("weight").value = profile.weight;
element("weight").hidden = !weights.time;
element("warning").hidden = !profile.gaps;
element("warning").textContent =
  `The trace has ${count(profile.gaps)} ${profile.gaps === 1 ? "gap" : "gaps"}. What ran in a gap is not counted, and frames marked ? are guessed.`;
openHotPath(0);
zoom(0);
