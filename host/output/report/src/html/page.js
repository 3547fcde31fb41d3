
// What the user does. All that is chosen is kept in the URL's fragment, so a link opens the same view.

function saveView() {
  const state = new URLSearchParams({ view: view.table, weight: view.weight.name });
  if (sortedBy !== "own") state.set("sort", sortedBy);
  if (!view.inline) state.set("inline", "0");
  if (view.zoomed) state.set("zoom", view.zoomed);
  state.set("function", view.selected);
  if (element("search").value) state.set("search", element("search").value);
  history.replaceState(null, "", `#${state}`);
}

function select(id) {
  view.selected = id >= 0 && binaryOfFunction(id) ? id : -1;
  showTable();
  showSource();
  saveView();
}

// Brings a frame into sight in the graph and in the call tree.
function reveal(node) {
  graph.scrollTop = Math.max(0, (depths[node] + 4) * ROW - canvas.clientHeight);
  draw();
  element(`tree-${node}`)?.scrollIntoView({ block: "nearest", inline: "start" });
}

function zoom(node) {
  view.zoomed = node;
  openPathTo(node);
  element("reset").disabled = node === 0;
  layOut();
  select(node ? functions[node] : view.selected);
  reveal(node);
  graph.scrollTop = Math.max(0, depths[node] - 3) * ROW;
}

function matcher(query) {
  const pattern = /^\/(.+)\/$/.exec(query), text = query.toLowerCase();
  if (!pattern) return name => name.toLowerCase().includes(text);
  const expression = new RegExp(pattern[1]);
  return name => expression.test(name);
}

function findMatches() {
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
}

function refresh() {
  findMatches();
  layOut();
  showTable();
  saveView();
}

// Zooms to the heaviest path that ends in a match, which may be too narrow to click.
function zoomToMatch() {
  let best = 0, most = -1;
  for (let node = 1; view.matches && node < nodeCount; node++) {
    if (view.matches[functions[node]] && view.weight.size[node] > most) [best, most] = [node, view.weight.size[node]];
  }
  if (best) zoom(best);
}

function showSummary() {
  const threadNames = heaviestFirst(0).map(nameOf);
  element("title").textContent = threadNames.slice(0, 3).join(", ") + (threadNames.length > 3 ? ", …" : "") || "Empty trace";
  document.title = `${element("title").textContent} – ptframe`;
  const amount = ({ total, oldTotal, format }) => (oldTotal ? `${format(oldTotal[0])} → ` : "") + format(total[0]);
  element("summary").textContent = [
    `${amount(weights.instructions)} instructions`,
    ...weights.time ? [amount(weights.time)] : [],
    `${count(nodeCount - 1 - threadNames.length)} call paths`,
  ].join(" · ");
}

// Shows the view that `state` describes. What that leaves out, or has wrong, gets its default.
function open(state) {
  const numberBelow = (key, limit) => /^-?\d+$/.test(state.get(key)) && +state.get(key) < limit ? +state.get(key) : undefined;
  const keyOf = (object, key, fallback) => Object.hasOwn(object, state.get(key)) ? state.get(key) : fallback;
  view.inline = state.get("inline") !== "0";
  useTree(view.inline ? profile : withoutInlined());
  view.weight = weights[keyOf(weights, "weight", profile.weight)];
  view.table = keyOf(TABLES, "view", "tree");
  sortedBy = ["total", "calls"].includes(state.get("sort")) ? state.get("sort") : "own";
  view.zoomed = Math.max(numberBelow("zoom", nodeCount) ?? 0, 0);
  element("search").value = state.get("search") ?? "";
  element("weight").value = view.weight.name;
  element("inline").checked = view.inline;
  element("reset").disabled = view.zoomed === 0;
  opened.clear();
  childrenShown.clear();
  const shown = view.zoomed || hottestNode();
  openPathTo(shown);
  findMatches();
  showSummary();
  layOut();
  select(numberBelow("function", profile.names.length) ?? functions[shown]);
  reveal(shown);
}

const openFromUrl = () => open(new URLSearchParams(location.hash.slice(1)));

canvas.onclick = event => zoom(nodeAt(event) ?? view.zoomed);
canvas.onmousemove = showTip;
canvas.onmouseleave = () => { element("tip").hidden = true; };
graph.onscroll = draw;
element("reset").onclick = () => zoom(0);
element("close").onclick = () => select(-1);
element("search").oninput = refresh;
element("search").onkeydown = event => { if (event.key === "Enter") zoomToMatch(); };
element("weight").onchange = event => {
  view.weight = weights[event.target.value];
  refresh();
};
element("inline").onchange = event => {
  // The two trees number their nodes differently.
  const state = { view: view.table, weight: view.weight.name, inline: +event.target.checked, search: element("search").value };
  open(new URLSearchParams(state));
};
for (const tab of element("tabs").querySelectorAll("button")) {
  tab.onclick = () => {
    view.table = tab.value;
    element("table").scrollTop = 0;
    refresh();
  };
}
onkeydown = event => {
  if (event.target === element("search")) return;
  if (event.key === "Escape") zoom(0);
  if (event.key === "/") {
    event.preventDefault();
    element("search").focus();
  }
};
onresize = layOut;
onhashchange = openFromUrl;
new ResizeObserver(() => { if (frameRows[0]?.[0].width !== graph.clientWidth) layOut(); }).observe(graph);

element("weight").hidden = !profile.time;
element("inline").parentElement.hidden = !profile.inlined.includes(1);
element("warning").hidden = !profile.gaps;
element("warning").textContent =
  `The trace has ${count(profile.gaps)} ${profile.gaps === 1 ? "gap" : "gaps"}. What ran in a gap is not counted, and frames marked ? are guessed.`;
showLegend();
openFromUrl();
