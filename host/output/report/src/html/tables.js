
// The three tables. Each is a tree of rows, of which only the open ones exist.
//
// A row has a `key`, the function `id`, its figures, and `children()` unless it is a leaf. In the call tree it has its `node`.

const PAGE = 200;
// Children below this share of the zoomed frame wait behind a row that says how many they are.
const MIN_SHARE_SHOWN = 0.005;
const opened = new Set(), childrenShown = new Map();
let sortedBy = "own";

function treeRow(node) {
  const { own, total, oldOwn, oldTotal, size } = view.weight;
  return {
    key: `tree-${node}`, node, id: functions[node], guessed: guessed[node], size: size[node], calls: calls[node],
    own: own[node], total: total[node], oldOwn: oldOwn?.[node], oldTotal: oldTotal?.[node],
    children: ends[node] > node + 1 && (() => heaviestFirst(node).map(treeRow)),
  };
}

const sizeOf = (row, figure) => Math.abs(row[figure] - (isDifference ? row[{ own: "oldOwn", total: "oldTotal" }[figure]] ?? 0 : 0));

function flatRows() {
  const rows = byFunction().map(row => ({ ...row, key: `flat-${row.id}`, size: sizeOf(row, sortedBy) }));
  return rows.sort((a, b) => b.size - a.size);
}

// A function's own cost, by the callers that it came through. Each of `paths` is a node, and the caller reached from it.
function callerRow(key, id, paths) {
  const row = { key, id, own: 0, oldOwn: 0, calls: 0 };
  for (const [node] of paths) {
    row.own += view.weight.own[node];
    row.oldOwn += view.weight.oldOwn?.[node] ?? 0;
    row.calls += calls[node];
  }
  row.size = sizeOf(row, "own");
  row.children = paths.some(([, reached]) => depths[reached] > 2) && (() => {
    const further = paths.filter(([, reached]) => depths[reached] > 2).map(([node, reached]) => [node, parents[reached]]);
    const byCaller = new Map(further.map(([, reached]) => [functions[reached], []]));
    for (const path of further) byCaller.get(functions[path[1]]).push(path);
    return [...byCaller].map(([caller, paths]) => callerRow(`${key}-${caller}`, caller, paths)).sort((a, b) => b.size - a.size);
  });
  return row;
}

function bottomUpRows() {
  const rows = byFunction().map(({ id, nodes }) => callerRow(`up-${id}`, id, nodes.map(node => [node, node])));
  return rows.sort((a, b) => b.size - a.size);
}

// `share` is the figure that the first column shows.
const TABLES = {
  tree: { title: "Call tree", share: () => "total", rows: () => [treeRow(0)] },
  flat: { title: "Function", share: () => sortedBy === "total" ? "total" : "own", rows: flatRows },
  "bottom-up": { title: "Function, and under it its callers", share: () => "own", rows: bottomUpRows },
};

// Opens a row, and below it the way to what is heavy.
function openHotPath(row) {
  for (let levels = 0; row && levels < 12; levels++) {
    opened.add(row.key);
    const { size } = row;
    row = row.children && row.children().find(child => child.size * 3 >= size);
  }
}

function openPathTo(node) {
  for (const ancestor of pathTo(node)) opened.add(`tree-${ancestor}`);
}

// Deep rows move in less, so that their names stay in sight.
const indentOf = depth => `${Math.min(depth, 16) * 12 + Math.max(depth - 16, 0) * 2}px`;

function addFigures(line, row) {
  const { total, format } = view.weight, figure = TABLES[view.table].share();
  const change = row[figure] - row[figure === "own" ? "oldOwn" : "oldTotal"];
  const share = percent(isDifference ? Math.abs(change) : row[figure], isDifference ? view.weight.size[0] : total[0]);
  const cell = add(line, "td", isDifference ? signed(change, format) : share, "share");
  cell.style.setProperty("--share", share);
  cell.classList.toggle("less", isDifference && change < 0);
  const figures = isDifference ? [row[figure] - change, row[figure]] : [row.total, row.own];
  for (const value of figures) add(line, "td", value === undefined ? "" : format(value));
  add(line, "td", binaryOfFunction(row.id) && count(row.calls));
}

function addRow(body, row, depth) {
  const line = add(body, "tr"), isOpen = opened.has(row.key), binary = binaryOfFunction(row.id);
  line.id = row.key;
  line.classList.toggle("zoomed", row.node === view.zoomed);
  line.classList.toggle("selected", row.id === view.selected);
  line.classList.toggle("guessed", row.guessed === 1);
  line.classList.toggle("match", view.matches?.[row.id] === true);
  addFigures(line, row);
  const name = add(line, "td", "", "name");
  name.style.paddingLeft = indentOf(depth);
  const toggle = add(name, "button", !row.children ? "" : isOpen ? "▾" : "▸", "toggle");
  toggle.disabled = !row.children;
  toggle.ariaExpanded = isOpen;
  toggle.onclick = event => {
    event.stopPropagation();
    if (!opened.delete(row.key)) openHotPath(row);
    showTable();
    element(row.key).querySelector("button").focus();
  };
  add(name, "span", shortNameOf(row.id) + (row.guessed ? " ?" : ""), "label").title = profile.names[row.id];
  if (profile.inlined[row.id]) add(name, "span", "inlined", "tag");
  add(line, "td", fileNameOf(binary), "binary").title = binary;
  line.onclick = () => row.node === undefined ? select(row.id) : zoom(row.node);
}

function addMoreRow(body, { key, shown, hidden }, depth) {
  const line = add(body, "tr", "", "more");
  add(line, "td").colSpan = 4;
  add(line, "td", `… ${count(hidden)} more`, "name").style.paddingLeft = `calc(${indentOf(depth)} + 18px)`;
  add(line, "td");
  line.onclick = () => {
    childrenShown.set(key, shown + PAGE);
    showTable();
  };
}

// The children that a row shows, the last first, as entries for the work list of `showTable`.
function entriesOf(key, children, depth) {
  const least = view.weight.size[view.zoomed] * (depth ? MIN_SHARE_SHOWN : 0), limit = childrenShown.get(key);
  const isShown = (child, rank) => opened.has(child.key) || rank < (limit ?? PAGE) && (limit || !rank || child.size >= least);
  const shown = children.filter(isShown), entries = shown.map(row => ({ row, depth }));
  if (shown.length < children.length) entries.push({ more: { key, shown: shown.length, hidden: children.length - shown.length }, depth });
  return entries.reverse();
}

function showHeadings() {
  const headings = element("headings"), figure = TABLES[view.table].share();
  headings.replaceChildren();
  const names = isDifference ? [`Change in ${figure}`, "Old", "New", "Calls"] : ["Share", view.table === "bottom-up" ? "" : "Total", "Own", "Calls"];
  for (const name of names) {
    const heading = add(headings, "th", name), sort = name.toLowerCase();
    if (view.table !== "flat" || isDifference || !["total", "own", "calls"].includes(sort)) continue;
    heading.className = sort === sortedBy ? "sorts sorted" : "sorts";
    heading.onclick = () => {
      sortedBy = sort;
      refresh();
    };
  }
  add(headings, "th", TABLES[view.table].title, "name");
  add(headings, "th", "Binary", "binary");
}

function showTable() {
  const body = document.createDocumentFragment();
  for (const due = entriesOf(view.table, TABLES[view.table].rows(), 0); due.length; ) {
    const { row, more, depth } = due.pop();
    if (more) {
      addMoreRow(body, more, depth);
      continue;
    }
    addRow(body, row, depth);
    if (row.children && opened.has(row.key)) due.push(...entriesOf(row.key, row.children(), depth + 1));
  }
  showHeadings();
  element("rows").replaceChildren(body);
  for (const tab of element("tabs").querySelectorAll("button")) tab.ariaSelected = tab.value === view.table;
}
