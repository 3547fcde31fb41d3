
// The annotated source of the selected function. Its counts are those of all the function's calls.

function addSourceLine(body, [number, text, figures], most) {
  const line = add(body, "tr"), [runs, instructions, notes] = figures ?? [];
  line.classList.toggle("never", runs === 0 && instructions === 0);
  line.classList.toggle("hottest", instructions === most);
  add(line, "td", figures ? count(runs) : "");
  add(line, "td", instructions ? count(instructions) : "", "share").style.setProperty("--share", percent(instructions ?? 0, most));
  add(line, "td", number, "number");
  const code = add(line, "td", text, "code"), indent = /^\s*/.exec(text)[0];
  for (const note of notes ?? []) add(code, "div", `${indent}↳ ${note}`, "note");
}

function showSource() {
  const pane = element("source"), files = profile.source[view.selected];
  pane.hidden = view.selected < 0 || !profile.source.some(Boolean);
  if (pane.hidden) return;
  element("function").textContent = shortNameOf(view.selected);
  element("function").title = profile.names[view.selected];
  const body = element("lines");
  body.replaceChildren();
  const explain = text => { add(add(body, "tr"), "td", text, "file").colSpan = 4; };
  if (!files) return explain("The page has no lines of this function. `ptframe annotate` shows its assembly.");
  const most = files.flatMap(file => file.lines).reduce((most, [, , figures]) => Math.max(most, figures?.[1] ?? 0), 0);
  for (const { file, lines } of files) {
    explain(lines.some(([, text]) => text) ? file : `${file} was not found; --source-map OLD=NEW says where it is.`);
    lines.forEach((line, index) => {
      if (index && line[1] && lines[index - 1][0] + 1 !== line[0]) addSourceLine(body, ["", "…"], most);
      addSourceLine(body, line, most);
    });
  }
  body.querySelector(".hottest")?.scrollIntoView({ block: "center", inline: "start" });
}
