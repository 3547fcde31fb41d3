"use strict";
// The profile, and what is computed from it. Names and source come from a recording, so they reach
// the page only through textContent and fillText.

const element = id => document.getElementById(id);
const profile = JSON.parse(element("profile").textContent);
const isDifference = profile.old_instructions !== null;
const COLUMNS = ["calls", "instructions", "time", "old_instructions", "old_time"].filter(name => profile[name]);

// What the user has chosen. `zoomed` is a node, and `selected` a function or -1.
const view = { weight: null, table: "tree", inline: true, zoomed: 0, selected: -1, matches: null };

// The call paths are in preorder, in columns. Node 0 is the root, and `ends[node]` is the first node after its subtree.
let depths, functions, calls, guessed, nodeCount, parents, ends, weights;

function useTree(columns) {
  ({ depths, functions, calls, guessed } = columns);
  nodeCount = depths.length;
  parents = parentsOf(depths);
  ends = Int32Array.from(depths, (_, node) => node + 1);
  for (let node = nodeCount - 1; node > 0; node--) ends[parents[node]] = Math.max(ends[parents[node]], ends[node]);
  weights = { instructions: weightOf("instructions", columns, count) };
  if (columns.time) weights.time = weightOf("time", columns, duration);
}

function parentsOf(depths) {
  const parents = new Int32Array(depths.length), path = [];
  depths.forEach((depth, node) => {
    parents[node] = node ? path[depth - 1] : -1;
    path[depth] = node;
  });
  return parents;
}

function totalsOf(own) {
  const total = Float64Array.from(own);
  for (let node = own.length - 1; node > 0; node--) total[parents[node]] += total[node];
  return total;
}

// `size` is a node's width. In a difference it has room for the larger side, so that what has gone is still seen.
function weightOf(name, columns, format) {
  const own = columns[name], oldOwn = columns[`old_${name}`], total = totalsOf(own);
  if (!oldOwn) return { name, format, own, total, size: total };
  const size = totalsOf(own.map((value, node) => Math.max(value, oldOwn[node])));
  return { name, format, own, total, size, oldOwn, oldTotal: totalsOf(oldOwn) };
}

// The same tree with each inlined frame merged into its real function.
function withoutInlined() {
  const parents = parentsOf(profile.depths), merged = [];
  const nodeOf = (node, depth) => ({ function: profile.functions[node], depth, guessed: 0, sums: COLUMNS.map(() => 0), children: new Map() });
  profile.functions.forEach((id, node) => {
    let real = node ? merged[parents[node]] : nodeOf(0, 0);
    // A tree that is rooted at an inlined function has nothing to merge that into.
    const isMerged = profile.inlined[id] && real.depth > 1;
    if (node && !isMerged) {
      if (!real.children.has(id)) real.children.set(id, nodeOf(node, real.depth + 1));
      real = real.children.get(id);
      real.guessed |= profile.guessed[node];
    }
    COLUMNS.forEach((name, index) => { if (name !== "calls" || !isMerged) real.sums[index] += profile[name][node]; });
    merged[node] = real;
  });
  const columns = Object.fromEntries(["depths", "functions", "guessed", ...COLUMNS].map(name => [name, []]));
  for (const due = [merged[0]]; due.length; ) {
    const next = due.pop();
    columns.depths.push(next.depth);
    columns.functions.push(next.function);
    columns.guessed.push(next.guessed);
    COLUMNS.forEach((name, index) => columns[name].push(next.sums[index]));
    for (const child of [...next.children.values()].sort((a, b) => b.function - a.function)) due.push(child);
  }
  return columns;
}

const count = new Intl.NumberFormat("en-US").format;
function duration(nanoseconds) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => nanoseconds >= size) ?? [];
  return size ? `${(nanoseconds / size).toFixed(2)} ${unit}` : `${nanoseconds} ns`;
}
const percent = (part, whole) => `${(100 * part / (whole || 1)).toFixed(2)}%`;
const signed = (change, format) => (change < 0 ? "−" : change > 0 ? "+" : "") + format(Math.abs(change));

const shortNameOf = id => profile.short_names[id] ?? profile.names[id];
const binaryOfFunction = id => profile.binaries[profile.binary_of[id]];
const fileNameOf = path => path.split("/").at(-1);
const nameOf = node => profile.names[functions[node]];
const labelOf = node => shortNameOf(functions[node]) + (guessed[node] ? " ?" : "");
const binaryOf = node => binaryOfFunction(functions[node]);
const hasText = id => profile.source[id]?.some(file => file.lines.some(([, text]) => text)) ?? false;

function childrenOf(node) {
  const children = [];
  for (let child = node + 1; child < ends[node]; child = ends[child]) children.push(child);
  return children;
}

function heaviestFirst(node) {
  return childrenOf(node).sort((a, b) => view.weight.size[b] - view.weight.size[a]);
}

function pathTo(node) {
  const path = [];
  for (; node >= 0; node = parents[node]) path.push(node);
  return path.reverse();
}

// The figures of each function within the zoomed frame. A call inside a call of the same function counts once.
function byFunction() {
  const { own, total, oldOwn, oldTotal } = view.weight, rows = new Map();
  for (let node = view.zoomed; node < ends[view.zoomed]; node++) {
    if (!binaryOf(node)) continue;
    const id = functions[node];
    if (!rows.has(id)) rows.set(id, { id, own: 0, total: 0, oldOwn: 0, oldTotal: 0, calls: 0, countedUntil: 0, nodes: [] });
    const row = rows.get(id);
    row.nodes.push(node);
    row.own += own[node];
    row.oldOwn += oldOwn?.[node] ?? 0;
    row.calls += calls[node];
    if (node < row.countedUntil) continue;
    row.total += total[node];
    row.oldTotal += oldTotal?.[node] ?? 0;
    row.countedUntil = ends[node];
  }
  return [...rows.values()];
}

// The path that a page opens on: that of the costliest code, or in a difference of the largest change. Code in a library
// counts for the last function before it whose source the page has. The dynamic loader is passed over.
function hottestNode() {
  const { own, oldOwn } = view.weight, known = profile.source.map((_, id) => hasText(id));
  const owners = new Int32Array(nodeCount).fill(-1), cost = new Float64Array(nodeCount);
  let best = 0;
  for (let node = 1; node < nodeCount; node++) {
    owners[node] = known[functions[node]] ? node : owners[parents[node]];
    if (owners[node] < 0 && /^ld-(linux|musl)/.test(binaryOf(node).split("/").pop())) continue;
    const owner = owners[node] < 0 ? node : owners[node];
    cost[owner] += Math.abs(own[node] - (oldOwn?.[node] ?? 0));
    const isOwn = owners[node] >= 0, hasOwn = owners[best] >= 0;
    if (isOwn === hasOwn ? cost[owner] > cost[best] : isOwn && cost[owner] > 0) best = owner;
  }
  return best;
}

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}
