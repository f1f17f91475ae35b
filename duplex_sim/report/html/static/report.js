// The page of a run or a review. The tags choose the cases, and every part below the top follows them.

for (const item of pageData) {
  item.tags = new Map(item.tags);
  // An incident's worst moment comes first, and `others` counts the rest of it.
  item.moments = item.incidents.flatMap((own) =>
    own.map(([kind, at_s, end_s, lost_s], rank) => ({ item, kind, at_s, end_s, lost_s, rank, others: own.length - 1 })));
}
const severalAgents = new Set(pageData.map((item) => item.agent)).size > 1;
const caseLink = (row) => el("a", { href: address.with(Viewer.placeOf(row)) }, row.item.name);

// Tags

const TAG_NAMES = /^tag\./;
const NO_VALUE = "="; // in the address, where an empty value would remove the name
const tagValues = new Map(settings.tags.map(([tag, values]) => [tag, values.sort(collator.compare)]));
const hasTags = (item, tags) => tags.every(([tag, value]) => (item.tags.get(tag) ?? "") === value);
const tagText = (tags) => [...tags].map(([tag, value]) => `${tag}: ${value}`).join(" · ") || null;
let chosenTags = [];

address.follow(TAG_NAMES, () => {
  chosenTags = [...address.all()]
    .filter(([name, value]) => TAG_NAMES.test(name) && value)
    .map(([name, value]) => [name.replace(TAG_NAMES, ""), value === NO_VALUE ? "" : value]);
  // A tag that a link names gets a menu even if this page lacks it, so that the reader can clear it.
  for (const [tag] of chosenTags) if (!tagValues.has(tag) && !byId(`filter-tag.${tag}`)) addTagMenu(tag, []);
});

function addTagMenu(tag, values) {
  const choices = values.map((value) => [value || NO_VALUE, `${tag}: ${value || settings.no_tag}`]);
  byId("tags").append(addressMenu(`tag.${tag}`, `Any ${tag}`, choices));
  byId("tags").hidden = false;
}
tagValues.forEach((values, tag) => addTagMenu(tag, values));
byId("grouping")?.append(addressMenu("by", "Not grouped", [...tagValues.keys()].map((tag) => [tag, `Group by ${tag}`])));

// Findings: a failed check or a moment, as one row that opens its case there

function findingRow(finding, label, text, others) {
  const { item, at_s } = finding;
  const where = [caseLink(finding), aside(`${severalAgents ? `${item.agent}, ` : ""}at ${seconds(at_s)}`), labelsFor(item)];
  return el("li.opens", { onclick: opening((plays) => viewer.open(finding, plays, () => others)) },
    playButton(`Hear this ${finding.kind ?? finding.name}`), el("span", {}, label), el("p", {}, text), el("p.where", {}, where));
}

// Checks and rules

const OFFENDERS_SHOWN = 3;

function checkSummary(checks) {
  const [{ name, item: { agent } }] = checks;
  const judged = checks.filter((check) => check.verdict !== "unscored");
  const missed = worstFirst(judged.filter((check) => check.verdict !== "pass"));
  const passed = judged.length - missed.length;
  const share = el("i");
  share.style.width = `${(100 * passed) / (judged.length || 1)}%`;
  const unscored = checks.length > judged.length && `, and ${checks.length - judged.length} unscored`;
  const listAll = () => {
    address.go({ check: name, agent: severalAgents && agent, verdict: "", search: "" });
    list.reveal();
  };
  const head = el("div.check-head", {}, el("h3", {}, name, severalAgents && aside(agent)), judged.length > 0 ? el("div.share", {}, share) : el("div"),
    el("p", {}, judged.length > 0 && el("b", {}, `${((100 * passed) / judged.length).toFixed(1)} %`),
      aside(`${passed} of ${judged.length} passed${unscored || ""}`)));
  const rows = missed.slice(0, OFFENDERS_SHOWN).map((check) => findingRow(check, badge(check.verdict), check.reason, missed));
  const more = missed.length > OFFENDERS_SHOWN && el("button.link", { onclick: listAll }, `List all of them, failures first`);
  return { missed, element: el("div.check", {}, head, el("ol.findings", {}, rows), more) };
}

/** A study's checks are in its tables by action and level instead. */
function showChecks() {
  const byName = new Map();
  for (const item of settings.is_study ? [] : pageData.filter((one) => hasTags(one, chosenTags))) {
    for (const check of item.checks) {
      const key = JSON.stringify([check.name, item.agent]); // agents are never pooled
      if (!byName.has(key)) byName.set(key, []);
      byName.get(key).push({ ...check, item });
    }
  }
  const summaries = [...byName.values()].map(checkSummary).sort((a, b) => !a.missed.length - !b.missed.length);
  byId("checks").hidden = !summaries.length;
  fill(byId("checks").lastElementChild, summaries.map(({ element }) => element));
}
address.follow(TAG_NAMES, showChecks);

// The worst moments

const [MOMENTS_AT_FIRST, MOMENTS_AT_ONCE] = [settings.noun === "call" ? 10 : 5, 50];
const allMoments = pageData.flatMap((item) => item.moments).sort((a, b) => b.lost_s - a.lost_s);
const kinds = [...new Set(allMoments.map((moment) => moment.kind))].sort();
let moments = [];

function addMoments(count) {
  const shown = byId("moments").children.length;
  const rows = moments.slice(shown, shown + count).map((one) =>
    findingRow(one, momentBadge(one), [momentText(one), one.others > 0 && aside(`+${one.others} more in the same incident`)], moments));
  byId("moments").append(...rows);
  byId("more-moments").hidden = shown + count >= moments.length;
}

byId("worst").hidden = !allMoments.length;
byId("worst").firstElementChild.append(addressMenu("moment", "Any kind", kinds.map((kind) => [kind, kind])));
byId("more-moments").onclick = () => addMoments(MOMENTS_AT_ONCE);
address.follow(/^(moment$|tag\.)/, () => {
  const kind = address.get("moment");
  moments = allMoments.filter((moment) => (kind ? moment.kind === kind : moment.rank === 0) && hasTags(moment.item, chosenTags));
  byId("worst-count").textContent = moments.length ? `longest first, of ${moments.length}` : "none match";
  fill(byId("moments"));
  addMoments(MOMENTS_AT_FIRST);
});

// Figures

const figuresByTags = new Map(settings.groups.map(([tags, figures]) => [JSON.stringify(tags), figures]));

/** A column for each agent or, once tags are chosen or grouped by, for each group of calls. */
function figureColumns() {
  const by = address.get("by");
  const splits = tagValues.has(by) && !chosenTags.some(([tag]) => tag === by);
  if (!splits && !chosenTags.length) {
    // A review has two columns if it holds both mono and two-channel calls.
    const isAlone = settings.agents.length === 1;
    const holds = ({ name, mono }) => (item) => isAlone || (item.agent ? item.agent === name : item.mono === mono);
    return settings.agents.map((agent) => ({ ...agent, label: !isAlone && agent.name, holds: holds(agent) }));
  }
  const order = [...tagValues.keys()];
  return (splits ? tagValues.get(by).map((value) => [[by, value]]) : [[]])
    .map((own) => {
      const tags = [...chosenTags, ...own].sort((a, b) => order.indexOf(a[0]) - order.indexOf(b[0]));
      const label = (splits ? own : tags).map(([, value]) => value || settings.no_tag).join(", ");
      return { ...figuresByTags.get(JSON.stringify(tags)), label, holds: (item) => hasTags(item, tags) };
    })
    .filter(({ holds }) => pageData.some(holds));
}

/** From a value to percent of a bar. A table's figures that have one unit share a scale. */
function scaleOf({ unit, signed }, rows) {
  const ends = rows.filter((row) => row.unit === unit).flatMap(({ low, value, high }) => [low, value, high]);
  const [least, most] = signed ? [-100, 100] : unit === "%" ? [0, 100] : [Math.min(0, ...ends), Math.max(0, ...ends)];
  return (value) => (100 * (value - least)) / (most - least || 1);
}

function figureCell(row, percent, play) {
  if (row?.value == null) return el("td", {}, el("small", {}, row?.detail || "not measured"));
  const { text, unit, signed, interval, count, detail, value, low, high } = row;
  const [band, dot] = [el("i.range"), el("i.dot")];
  if (interval) Object.assign(band.style, { left: `${percent(low)}%`, right: `${100 - percent(high)}%` });
  dot.style.left = `${percent(value)}%`;
  return el("td", {}, el("div.figure", {},
    el("b", {}, text, aside(unit)),
    el(signed ? "div.bar.signed" : "div.bar", {}, interval && band, dot),
    el("small.about", {}, [interval, count.replaceAll(" ", "\u00a0")].filter(Boolean).join(" · "), play),
    detail && el("small.detail", {}, detail)));
}

function figureCard(title, columns) {
  const isStages = title === settings.stages.title;
  const own = columns.map(({ sections }) => sections[title] ?? []);
  const all = [...own].sort((a, b) => b.length - a.length).flat();
  const distinct = [...new Map(all.map((row) => [row.name, row])).values()];
  const isEverywhere = (test) => distinct.filter(({ name }) => all.every((row) => row.name !== name || test(row)));
  // Moments that never happened, and figures that are unknown, take a line of small print instead of a row.
  const none = isEverywhere((row) => row.unit === "a minute" && row.value === 0 && !row.detail);
  const unknown = isEverywhere((row) => row.value == null && row.label);
  const smallPrint = new Set(all.filter((row) => unknown.some(({ name }) => name === row.name)).map((row) => `${row.label}: ${row.detail}.`));
  if (none.length) smallPrint.add(`None found: ${none.map((row) => row.name).join(", ")}.`);
  const body = distinct.filter((row) => !none.includes(row) && !unknown.includes(row)).map((first) => {
    const ofThisKind = kinds.includes(first.label) ? allMoments.filter((moment) => moment.kind === first.label) : [];
    const cells = columns.map(({ holds }, index) => {
      const found = ofThisKind.filter((moment) => holds(moment.item));
      const play = found.length > 0 && playButton(`Hear the worst ${first.label}`, () => viewer.open(found[0], true, () => found));
      return figureCell(own[index].find((row) => row.name === first.name), scaleOf(first, all), play);
    });
    return el("tr", {}, el("th", { scope: "row", title: settings.meanings[first.label] ?? "" }, isStages && stageSwatch(first.label), first.name), cells);
  });
  if (isStages) {
    const stages = own.map((rows) => rows.map(({ label, value }) => [label, value]));
    const most_ms = Math.max(...stages.map(stagesTotal));
    body.unshift(el("tr", {}, el("th", { scope: "row" }, "Medians, stacked"), stages.map((one) => el("td", {}, stageBar(one, most_ms)))));
    smallPrint.add("The agent reported these times; we did not measure them. Medians need not add up to the median latency.");
  }
  const heads = columns.map(({ label, extent }) => el("th", { scope: "col" }, el("b", {}, label), extent && aside(extent)));
  const head = columns[0].label && body.length > 0 && el("thead", {}, el("tr", {}, el("td"), heads));
  return el("section.card", {}, el("h2", {}, title), el("div.scrolls", {}, el("table.figures", {}, head, el("tbody", {}, body))),
    [...smallPrint].map((line) => el("p.caveat", {}, line)));
}

function showFigures() {
  const columns = figureColumns();
  byId("folded").hidden = true;
  if (!columns.length || !columns.every((column) => column.sections)) {
    const why = columns.length
      ? "This page has no figures for so narrow a choice of tags. Choose fewer, or use calls.csv."
      : `No ${settings.noun} has all these tags.`;
    return fill(byId("figures"), chosenTags.length > 0 && el("p.note", {}, why));
  }
  const titles = [...new Set(columns.flatMap(({ sections }) => Object.keys(sections)))];
  const ordered = [...new Set([...settings.first.filter((title) => titles.includes(title)), ...titles])];
  const folded = ordered.filter((title) => settings.folded.includes(title));
  const cards = (chosen) => chosen.map((title) => figureCard(title, columns));
  const notes = columns.flatMap(({ label, notes = [] }) => notes.map((note) => el("p.caveat", {}, `${label}: ${note}`)));
  fill(byId("figures"), cards(ordered.filter((title) => !folded.includes(title))), notes);
  const [summary, holder] = byId("folded").children;
  fill(summary, "More tables", aside(folded.map((title) => title.split(" (")[0]).join(" · ")));
  fill(holder, cards(folded));
  byId("folded").hidden = !folded.length;
  for (const each of [byId("figures"), holder]) each.classList.toggle("wide", columns.length > 2);
}
address.follow(/^(by$|tag\.)/, showFigures);

// The list of cases

const SNIPPET_LETTERS = 70; // on each side of a match

/** Where a term is first found: in someone's words, with the time, or else in the case's names and reasons. */
function findTerm(item, { speaker: wanted, pattern }) {
  for (const [speaker, [text, starts]] of Object.entries(item.said)) {
    const index = (wanted ?? speaker) === speaker ? text.search(pattern) : -1;
    if (index < 0) continue;
    const before = text.slice(0, index).split("\n");
    const [head, tail] = [before.at(-1), text.slice(index).split("\n", 1)[0]];
    const snippet = (head.length > SNIPPET_LETTERS ? "…" : "") + head.slice(-SNIPPET_LETTERS) +
      tail.slice(0, 2 * SNIPPET_LETTERS) + (tail.length > 2 * SNIPPET_LETTERS ? "…" : "");
    return { speaker, snippet, at_s: starts[before.length - 1] };
  }
  const { name, agent, role, reason, notes, tags, checks, moments: own } = item;
  item.about ??= [name, agent, role, reason, notes, tagText(tags), checks.map((c) => [c.name, c.reason]), own.map((m) => m.kind)].flat(2).join("\n");
  return !wanted && pattern.test(item.about) ? {} : null;
}

/** A case is listed under its worst outcome. With the `check` filter, only checks of that name count. */
function rowOf(item, terms) {
  if (!hasTags(item, chosenTags)) return null;
  // Without a transcript it is unknown what a speaker did not say.
  if (!item.said.user && !item.said.agent && terms.some((term) => ["user", "agent"].includes(term.speaker))) return null;
  const found = terms.map((term) => findTerm(item, term));
  if (terms.some((term, index) => Boolean(found[index]) === term.excludes)) return null;
  const outcomes = worstFirst(outcomesOf(item).filter(({ name }) => !chosenCheck || name === chosenCheck));
  const [outcome] = outcomes;
  const ofAll = outcome.verdict === "pass" && outcomes.length > 1 && { name: null, reason: `All ${outcomes.length} checks passed.` };
  const match = found.find((one) => one?.speaker);
  return { ...outcome, ...ofAll, item, terms, match, at_s: match?.at_s ?? outcome.at_s };
}

let chosenCheck;
address.follow(/^check$/, () => (chosenCheck = address.get("check")));

// A platform's export has dozens of tags. The list shows a few that calls share, and the open call shows them all.
const listedTags = [...tagValues.keys()].filter((tag) => tagValues.get(tag).length < pageData.length).slice(0, 3);
const matchCell = ({ match: { speaker, snippet }, terms }) =>
  [el(`b.${speaker}`, {}, SPEAKERS[speaker] ?? speaker), " ", marked(snippet, terms, speaker)];

const list = new List({
  items: pageData,
  rowOf,
  columns: [
    { name: "Case", heading: settings.noun === "call" ? "Call" : "Case", value: (row) => row.item.name, cell: (row) => [caseLink(row), labelsFor(row.item, row.verdict)] },
    { name: "Agent", value: (row) => (severalAgents ? row.item.agent : null) },
    { name: "Level", value: (row) => row.item.level },
    { name: "Date", value: (row) => row.item.date?.slice(0, 16).replace("T", " ") },
    { name: "Tags", value: (row) => tagText([...row.item.tags].filter(([tag]) => listedTags.includes(tag))) },
    { name: "Length", value: (row) => row.item.duration_s || null, cell: (row, length_s) => seconds(length_s, 0) },
    { name: "Latency", heading: "Median latency", value: (row) => row.item.latency_ms, cell: (row, ms) => `${ms} ms` },
    { name: "Moments", value: ({ item }) => (item.status === "ok" && allMoments.length ? item.moments.length : null) },
    { name: "PAS", value: (row) => row.item.pas, cell: (row, pas) => pas.toFixed(0) },
    { name: "Check", value: (row) => row.name },
    { name: "Reason", value: (row) => (row.match ? null : row.reason) },
    { name: "Match", value: (row) => row.match?.snippet, cell: matchCell },
  ],
  filters: {
    verdict: (item) => outcomesOf(item).map((outcome) => outcome.verdict),
    agent: (item) => item.agent,
    level: (item) => item.level,
    role: (item) => item.role,
    check: (item) => item.checks.map((check) => check.name),
  },
  open: (row, plays) => viewer.open(row, plays, () => list.rows),
});
const viewer = new Viewer(() => list.rows);
if (address.get("moment")) byId("worst").scrollIntoView();
else if (address.get("by") && !scrollY) byId("grouping")?.scrollIntoView();

// One pair of cases, aligned on their scored windows

const CAPTION_LETTER_PX = 5.9;
const PAIR_SCORES = { 1: ["pass", "both passed: +1"], 0: ["unscored", "one passed: 0"], [-1]: ["fail", "neither passed: −1"] };

/** The words that fall in the excerpt, each line cut to the room before the next. A lead-up keeps its end. */
function captions(lines, speaker, { from_s, to_s, scale, start_s: window_s }) {
  const within = lines.filter((line) => line.end_s > from_s && line.start_s < to_s);
  return within.map(({ text, heard, start_s }, index) => {
    const [words, left_s] = [text ?? heard ?? "", Math.max(start_s, from_s)];
    const room = Math.max(1, Math.floor((((within[index + 1]?.start_s ?? to_s) - left_s) * scale - 8) / CAPTION_LETTER_PX) - 1);
    const cut = start_s < window_s ? `…${words.slice(-room).replace(/^\S* /, " ")}` : `${words.slice(0, room).replace(/ \S*$/, "")}…`;
    return { kind: `caption.${speaker}`, label: words.length > room + 1 ? cut : words, labelPx: 0, title: words, start_s: left_s, end_s: left_s };
  });
}

/** The sentences that the other prompt has too are dimmed, so that the difference stands out. */
function promptAgainst(prompt, other) {
  const sentences = (text) => (text ?? "").split(/(?<=[.!?]\s|\n)/);
  const shared = new Set(sentences(other).map((sentence) => sentence.trim()));
  return sentences(prompt || "There was no prompt.").map((one) => el(shared.has(one.trim()) ? "span.muted" : "span.own", {}, one));
}

class PairView {
  constructor() {
    this.sides = [...byId("pair").querySelectorAll(".side")];
    this.players = this.sides.map((side) => new Player(side.querySelector(".player"), {}));
    const names = [...new Set(settings.pairs.map(PairView.agentOf))].map((name) => [name, name]);
    const menu = addressMenu("pairs-of", names[0][0], names.slice(1));
    byId("pair").querySelector("nav").before(names.length > 1 ? menu : "");
    menu.onchange = () => address.go({ "pairs-of": menu.value, pair: "" });
    address.follow(/^pair/, () => {
      menu.hidden = false;
      this.show(address.get("pairs-of") || names[0][0]);
    });
    addEventListener("resize", () => this.draw());
  }

  static agentOf = ({ sides: [[number]] }) => pageData[number].agent;

  async show(agent) {
    const pairs = settings.pairs.filter((pair) => PairView.agentOf(pair) === agent);
    if (!pairs.length) return;
    // The view opens on the agent's commonest outcome, so that it neither flatters nor damns.
    const count = (score) => pairs.filter((pair) => pair.score === score).length;
    const [commonest] = [0, 1, -1].sort((a, b) => count(b) - count(a));
    const asked = parseInt(address.get("pair")) - 1;
    const index = pairs[asked] ? asked : pairs.findIndex((pair) => pair.score === commonest);
    const pair = (this.pair = pairs[index]);
    const calls = await Promise.all(pair.sides.map(([number]) => unpacked(pageData[number])));
    if (pair !== this.pair) return;

    byId("pair-count").textContent = `pair ${index + 1} of ${pairs.length}`;
    for (const [id, step] of [["previous-pair", -1], ["next-pair", 1]]) {
      byId(id).disabled = !pairs[index + step];
      byId(id).onclick = () => address.go({ pair: index + step + 1 }, "pair");
    }
    const [tone, text] = PAIR_SCORES[pair.score];
    Object.assign(byId("pair-score"), { className: `badge ${tone}`, textContent: text });
    this.shown = calls.map((call, side) => {
      const [number, check] = [pair.sides[side][0], call.checks[pair.sides[side][1]]];
      const row = { item: pageData[number], at_s: check.at_s };
      const part = (name) => this.sides[side].querySelector(name);
      const onclick = opening(() => viewer.open(row, false, () => list.rows));
      const link = el("a", { href: caseLink(row).href, title: call.name, onclick }, "Whole case");
      fill(part(".who"), el("b", {}, "Prompt"), aside([call.role, call.level].filter(Boolean).join(" · ")), link);
      fill(part(".prompt"), promptAgainst(call.prompt, calls[1 - side].prompt));
      part(".prompt").scrollTop = (part(".own")?.offsetTop ?? 0) - 8;
      fill(part(".judged"), badge(check.verdict), " ", el("b.name", {}, check.name), check.reason);
      this.players[side].load({ ...call, checks: [check] }, null, check.window_s[0] - PairView.lead_s());
      return { call, window_s: check.window_s };
    });
    this.draw();
  }

  static lead_s = () => (innerWidth < 760 ? 2.5 : 5);

  draw() {
    const longest_s = Math.max(...(this.shown ?? []).map(({ window_s: [start_s, end_s] }) => end_s - start_s));
    this.shown?.forEach(({ call, window_s: [start_s] }, side) => {
      const [from_s, to_s] = [start_s - PairView.lead_s(), start_s + longest_s + PairView.lead_s()];
      const frame = { from_s, to_s, start_s, scale: this.players[side].scroller.clientWidth / (to_s - from_s) };
      const labels = { above: [captions(call.user_words, "user", frame)], below: [captions(call.words, "agent", frame)] };
      this.players[side].drawExcerpt(from_s, to_s, labels);
    });
  }
}
if (settings.pairs.length) new PairView();

// The button at the top plays the first failure or, if nothing failed, the worst moment.

address.follow(TAG_NAMES, () => {
  const outcomes = pageData.filter((item) => hasTags(item, chosenTags) && item.duration_s > 0)
    .map((item) => ({ ...worstFirst(outcomesOf(item))[0], item }));
  const names = { fail: "failure", ...(settings.noun === "case" && { error: "error", invalid: "invalid case" }) };
  const failures = worstFirst(outcomes.filter(({ verdict }) => verdict in names));
  const rows = failures.length ? failures : moments;
  const button = byId("hear-worst");
  button.hidden = !rows.length;
  button.lastElementChild.textContent = failures.length ? `Hear the first ${names[failures[0].verdict]}` : "Hear the worst moment";
  button.onclick = () => viewer.open(rows[0], true, () => rows);
});
