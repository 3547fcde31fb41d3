
// The flame graph. The canvas is only as tall as the pane, and frames narrower than a pixel are not visited.

const ROW = 19, NARROWEST = 0.5, MAX_SHARE_OF_HEIGHT = 0.4;
const graph = element("graph"), canvas = element("flames"), pen = canvas.getContext("2d");
let frameRows = [];

function layOut() {
  const size = view.weight.size, width = graph.clientWidth, scale = width / (size[view.zoomed] || 1);
  frameRows = pathTo(view.zoomed).map(node => [{ node, x: 0, width }]);
  for (let row = frameRows.at(-1); ; frameRows.push(row)) {
    const next = [];
    for (let { node, x } of row) {
      for (const child of childrenOf(node)) {
        const width = size[child] * scale;
        if (width >= NARROWEST) next.push({ node: child, x, width });
        x += width;
      }
    }
    if (!next.length) break;
    row = next;
  }
  const height = Math.min(frameRows.length * ROW, Math.floor(innerHeight * MAX_SHARE_OF_HEIGHT));
  canvas.style.height = `${height}px`;
  element("extent").style.height = `${frameRows.length * ROW - height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  // A scroll bar that has just come or gone changes the width, and the page then lays out again.
  draw();
}

// Binary 0 is the empty name, and the others are ranked by their instructions. The last hue is for all the rest.
const HUES = [28, 200, 130, 52, 345, 170, 260];
const hueOf = binary => HUES[Math.min(binary, HUES.length) - 1];
const colourOfBinary = (binary, shade, isInlined) =>
  `hsl(${hueOf(binary) + shade % 17 - 8} 85% ${(isInlined ? 83 : 66) + shade % 7}%)`;

// `growth` goes from -1 for what has gone to 1 for what is new. A change of under 2% fades to grey.
function colourOfGrowth(growth) {
  const size = Math.abs(growth);
  return `hsl(${growth < 0 ? 215 : 5} ${85 * Math.min(size / 0.02, 1)}% ${90 - 28 * Math.sqrt(size)}%)`;
}

function colourOf(node) {
  const id = functions[node], { total, oldTotal } = view.weight;
  if (view.matches) return view.matches[id] ? "#b9a3f5" : "#dcdfe5";
  if (oldTotal) return colourOfGrowth((total[node] - oldTotal[node]) / (Math.max(total[node], oldTotal[node]) || 1));
  if (!binaryOf(node)) return "#d3d7df";
  let hash = 0;
  for (const character of nameOf(node).slice(0, 64)) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  return colourOfBinary(profile.binary_of[id], hash, profile.inlined[id]);
}

// A label that is too long loses its scopes first, because its end tells most.
function fitted(label, room) {
  if (label.length <= room) return label;
  const scopes = label.replace(/\(.*/, "").split("::");
  while (scopes.length > 1 && scopes.join("::").length > room) scopes.shift();
  const rest = scopes.join("::") || label;
  return rest.length > room ? `${rest.slice(0, room - 1)}…` : rest;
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
      const room = Math.floor((width - 7) / letter);
      if (room < 3) continue;
      pen.globalAlpha = 1;
      pen.fillStyle = "#1f2430";
      pen.fillText(fitted(labelOf(node), room), x + 4, y + ROW / 2, width - 6);
    }
  }
}

function nodeAt({ offsetX, offsetY }) {
  const row = frameRows[Math.floor((offsetY + graph.scrollTop) / ROW)] ?? [];
  return row.find(({ x, width }) => x <= offsetX && offsetX < x + width)?.node;
}

function showTip(event) {
  const node = nodeAt(event), tip = element("tip");
  tip.hidden = node === undefined;
  if (tip.hidden) return;
  const lines = Object.values(weights).map(({ name, own, total, oldTotal, format }) => oldTotal
    ? `${name}: ${format(oldTotal[node])} → ${format(total[node])} (${signed(total[node] - oldTotal[node], format)})`
    : `${name}: ${format(total[node])} (${percent(total[node], total[0])}), own ${format(own[node])}`);
  if (binaryOf(node)) lines.push(`calls: ${count(calls[node])}`, binaryOf(node));
  if (profile.inlined[functions[node]]) lines.push("Inlined into the frame above it.");
  if (guessed[node]) lines.push("Guessed: the trace does not show this frame being called from here.");
  tip.replaceChildren();
  add(tip, "b", nameOf(node));
  add(tip, "span", lines.join("\n"));
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

function showLegend() {
  const entry = (colour, text, title = "") => {
    const item = add(element("legend"), "span", text);
    item.style.setProperty("--colour", colour);
    item.title = title;
  };
  if (isDifference) {
    for (const [growth, text] of [[1, "new"], [0.2, "more"], [0, "the same"], [-0.2, "less"], [-1, "gone"]]) entry(colourOfGrowth(growth), text);
    return;
  }
  profile.binaries.slice(1, HUES.length + 1).forEach((binary, index) => {
    const isRest = index === HUES.length - 1 && profile.binaries.length > HUES.length + 1;
    entry(colourOfBinary(index + 1, 8, false), isRest ? "others" : fileNameOf(binary), isRest ? "" : binary);
  });
  if (profile.inlined.includes(1)) entry(colourOfBinary(1, 8, true), "paler: inlined");
  if (profile.guessed.includes(1)) entry("transparent", "?: the trace does not show its call");
}
