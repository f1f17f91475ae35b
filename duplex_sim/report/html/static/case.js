// One case or call: its audio with a timeline, its dialogue, and the dialog that shows them.

const settings = JSON.parse(byId("settings").textContent);

const LEAD_IN_S = 2; // enough of what came before to make sense of a finding
const leadIn = (at_s) => Math.max(0, at_s - LEAD_IN_S);
// Positions are in seconds, as they are in verdicts, in the terminal, in the CSV files and in `draft --at`.
const seconds = (value, decimals = 1) => `${value.toFixed(decimals)} s`;
const aside = (text) => el("small", {}, ` ${text}`);

const momentBadge = ({ kind }) => el("span.badge.moment", {}, `▲ ${kind}`);
const momentText = ({ kind, lost_s }) => [lost_s > 0 && el("b.length", {}, seconds(lost_s)), settings.meanings[kind]];

const STAGE_LABELS = Object.values(settings.stages.labels);

/** A stacked bar of [label, ms], on which `most_ms` is the full width. The unexplained rest can be below 0. */
function stageBar(stages, most_ms) {
  const parts = stages.filter(([, ms]) => ms > 0).sort(([a], [b]) => STAGE_LABELS.indexOf(a) - STAGE_LABELS.indexOf(b));
  const texts = parts.map(([label, ms]) => `${label}: ${ms.toFixed(0)} ms`);
  const title = `By the agent's own account:\n${texts.join("\n")}`;
  return el("div.stages", { title, role: "img", ariaLabel: title }, parts.map(([label, ms]) => {
    const part = stageSwatch(label);
    part.style.width = `${(100 * ms) / most_ms}%`;
    return part;
  }));
}
const stageSwatch = (label) => el(`i.stage-${STAGE_LABELS.indexOf(label)}`);
const stagesTotal = (stages) => stages.reduce((sum, [, ms]) => sum + Math.max(0, ms ?? 0), 0);

/** A case's checks, or else one stand-in for them. `at_s` is where the verdict was decided. */
function outcomesOf({ status, reason, duration_s, checks, looks_swapped, marks_s, moments, agent }) {
  // A call that could not be timed may still have words, and so verdicts on its rules.
  if (status !== "ok") return [{ verdict: status, reason, at_s: status === "error" ? duration_s : 0 }, ...checks];
  if (checks.length) return checks;
  const verdict = looks_swapped ? "swapped" : agent ? "unchecked" : "scored";
  const longest = moments.reduce((a, b) => (b.lost_s > a.lost_s ? b : a), moments[0]);
  return [{ verdict, at_s: marks_s[0] ?? longest?.at_s ?? 0 }];
}

/** The case with its details, which are stored compressed. */
async function unpacked(item) {
  const bytes = Uint8Array.from(atob(item.details), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return { ...(await new Response(stream).json()), ...item };
}

// The timeline

const ROW_PX = 18;
const WAVE_PX = 46;
const LETTER_PX = 6.4; // a generous width for a label's letters, to keep labels apart
const TICK_STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800];
const VIEWS = { speech_started: "heard speech", turn_ended: "ended the turn", transcript: "heard" };

const endingOf = ({ transferred_to: to }) => (to == null ? "hangs up" : `transfers the call${to && ` to ${to}`}`);
const instant = (kind, label, at_s) => ({ kind, label, start_s: at_s, end_s: at_s });

function checkSpan({ name, verdict, is_floor, at_s, window_s: [start_s, end_s] }) {
  const span = instant(`check.${verdict}`, `${VERDICTS[verdict]}: ${name}`, at_s);
  return is_floor ? { ...span, start_s, end_s } : span;
}

/** The labelled spans of a timeline, in groups: two above the waveforms, and two below. */
function labelsOf({ checks, moments, marks_s, events, keys, tool_calls, hang_up, agent_view }) {
  const side = (speaker) => [
    ...events.filter((event) => event.speaker === speaker).map(({ kind, latency_ms, withheld, start_s, end_s }) => {
      const label = kind + (latency_ms != null ? ` ${latency_ms} ms` : withheld ? ", withheld" : "");
      return { kind: `event.${speaker}.${kind}`, label, start_s, end_s };
    }),
    ...(hang_up?.by === speaker ? [instant(`event.${speaker}`, endingOf(hang_up), hang_up.at_s)] : []),
  ];
  const findings = [
    ...checks.filter((check) => check.is_floor || check.verdict !== "pass").map(checkSpan),
    ...moments.map(({ kind, at_s, end_s }) => ({ ...instant("moment", `▲ ${kind}`, at_s), end_s })),
    ...marks_s.map((at_s, index) => instant("mark", `◆ mark ${index + 1}`, at_s)),
  ];
  const tools = tool_calls.map(({ name, start_s, end_s }) =>
    ({ ...instant("event.tool", `tool ${name ?? ""}`, start_s), end_s: end_s ?? start_s }));
  // What the agent says that it made of the user is drawn apart, since nothing is measured from it.
  const views = agent_view.map(({ at_s, kind, text }) => ({
    ...instant("view", `◇ ${VIEWS[kind]}${text && ` “${text.length > 48 ? `${text.slice(0, 47)}…` : text}”`}`, at_s),
    title: `By the agent's own account, it ${VIEWS[kind]}${text && ` “${text}”`}`,
  }));
  const pressed = keys.map((key) => instant("event.user", `key ${key.text}`, key.at_s));
  return { above: [findings, [...side("user"), ...pressed]], below: [[...side("agent"), ...tools], views] };
}

/** The first row that is free from `left` on, which is then taken up to `right`. */
function takeRow(rowEnds, left, right) {
  const free = rowEnds.findIndex((end) => end <= left + 1);
  const row = free < 0 ? rowEnds.length : free;
  rowEnds[row] = right;
  return row;
}

/** Draws at `scale` pixels a second. Returns the elements, the total height, and where the waveforms begin. */
function drawTimeline(call, labels, scale, onMissing) {
  const width = call.duration_s * scale;
  const parts = [];
  const place = (element, start_s, end_s, top, height) => {
    const box = { left: start_s * scale, width: Math.max(1, (end_s - start_s) * scale), top, height };
    for (const [side, px] of Object.entries(box)) element.style[side] = `${px}px`;
    parts.push(element);
  };

  /** Puts each span in the row nearest the waveforms that has room for its label. Returns where the rows end. */
  const stack = (isAbove) => (top, spans) => {
    const rowEnds = [];
    const laidOut = spans.sort((a, b) => a.start_s - b.start_s).map((span) => {
      const [start, labelPx] = [span.start_s * scale, span.labelPx ?? span.label.length * LETTER_PX + 6];
      const shift = Math.max(-start, Math.min(0, width - start - labelPx)); // keeps the last label in view
      return { ...span, shift, row: takeRow(rowEnds, start + shift, Math.max(span.end_s * scale, start + shift + labelPx)) };
    });
    for (const { kind, label, title = label, start_s, end_s, shift, row } of laidOut) {
      const text = el("span", {}, label);
      text.style.marginLeft = `${shift}px`;
      const span = el(`div.span.${kind}`, { title: `${title}: ${seconds(start_s, 2)} to ${seconds(end_s, 2)}` }, text);
      place(span, start_s, end_s, top + (isAbove ? rowEnds.length - 1 - row : row) * ROW_PX, ROW_PX - 2);
    }
    return top + rowEnds.length * ROW_PX;
  };

  const wavesTop = labels.above.reduce(stack(true), 6);
  const bottom = labels.below.reduce(stack(false), wavesTop + 2 * WAVE_PX) + 2;
  const overWaves = (element, start_s, end_s = start_s) => place(element, start_s, end_s, wavesTop, 2 * WAVE_PX);
  ["user", "agent"].forEach((speaker, lane) => {
    for (const span of call.speech[speaker] ?? []) {
      place(el(`div.speech.${speaker}`), ...span, wavesTop + lane * WAVE_PX + 2, WAVE_PX - 4);
    }
  });
  const image = { src: `${call.folder}/${call.waveform}`, alt: "", draggable: false, onerror: onMissing };
  overWaves(el("img", image), 0, call.duration_s);
  // An outcome check covers a whole step, and hatching all that would hide it.
  for (const check of call.checks) if (check.is_floor) overWaves(el("div.window"), ...check.window_s);
  for (const { failed_at_s } of call.checks) if (failed_at_s != null) overWaves(el("div.failed-at"), failed_at_s);
  for (const at_s of call.marks_s) overWaves(el("div.mark-line"), at_s);

  const deadlineEnds = [];
  const timed = call.checks.filter(({ deadline_s }) => deadline_s <= call.duration_s);
  for (const { deadline_s, within_ms } of timed.sort((a, b) => a.deadline_s - b.deadline_s)) {
    const label = `${within_ms} ms deadline`;
    const [x, labelPx] = [deadline_s * scale, label.length * LETTER_PX + 14];
    const left = x > labelPx ? x - labelPx : x; // before the deadline, where the user is usually silent
    const line = el(left < x ? "div.deadline.before" : "div.deadline", {}, el("span", {}, label));
    line.style.setProperty("--row", takeRow(deadlineEnds, left, left + labelPx));
    overWaves(line, deadline_s);
  }

  const step_s = TICK_STEPS_S.find((step) => step * scale >= 64) ?? 3600;
  place(el("div.axis"), 0, call.duration_s, bottom, 1);
  for (let tick = 0; tick * step_s * scale < width - 36; tick++) {
    const at_s = tick * step_s;
    place(el("div.tick", {}, seconds(at_s, Number(step_s < 1))), at_s, at_s, bottom, 18);
  }
  return { parts, height: bottom + 20, wavesTop };
}

// The player

const LEAST_SCALE = 32; // pixels a second at first; a longer recording scrolls
const MOST_SCALE = 800;
const WIDEST_PX = 200000;

/**
 * A browser can only seek in audio whose server answers range requests, and `python -m http.server` does not.
 * There the file is fetched whole. Resolves to false if the element has been given another file meanwhile.
 */
async function loadAudio(audio, url) {
  URL.revokeObjectURL(audio.src);
  audio.dataset.url = url;
  if (location.protocol === "file:") return Boolean((audio.src = url));
  audio.removeAttribute("src");
  audio.load();
  const answer = await fetch(url, { headers: { Range: "bytes=0-0" } }).catch(() => null);
  const whole = answer?.status === 200 && (await answer.blob());
  if (audio.dataset.url !== url) return false;
  audio.src = whole ? URL.createObjectURL(whole) : url;
  return true;
}

// Only one recording sounds at a time.
addEventListener("play", ({ target }) => {
  for (const audio of document.querySelectorAll("audio")) if (audio !== target) audio.pause();
}, true);

/** The audio of one case, with a timeline that follows it. `root` comes from the `player` macro. */
class Player {
  /** `onSeek(seconds)` is called when the listener picks a position, and `onTime(seconds)` whenever it moves. */
  constructor(root, { onSeek = () => {}, onTime = () => {} }) {
    Object.assign(this, { root, onSeek, onTime, audio: root.querySelector("audio"), playhead: el("div.playhead") });
    for (const name of ["toggle", "time", "missing", "lanes", "scroller", "timeline"]) {
      this[name] = root.querySelector(`.${name}`);
    }
    this.audio.onplay = this.audio.onpause = this.audio.onemptied = () => this.follow();
    this.audio.onerror = this.onMissing = () => (this.missing.hidden = false);
    this.toggle.onclick = () => this.playOrPause();
    this.timeline.onclick = (event) => this.hear((event.clientX - this.timeline.getBoundingClientRect().left) / this.scale);
  }

  load(call, labels, at_s) {
    Object.assign(this, { call, labels, scale: LEAST_SCALE });
    this.root.hidden = !(call.duration_s && call.audio);
    this.missing.hidden = true;
    this.timeline.setAttribute("aria-valuemax", call.duration_s);
    this.audio.pause();
    this.loading = !this.root.hidden && loadAudio(this.audio, `${call.folder}/${call.audio}`);
    this.moveTo(at_s);
  }

  draw(scale) {
    if (this.root.hidden) return;
    this.scale = scale;
    const { parts, height, wavesTop } = drawTimeline(this.call, this.labels, scale, this.onMissing);
    fill(this.timeline, parts, this.playhead);
    Object.assign(this.timeline.style, { width: `${this.call.duration_s * scale}px`, height: `${height}px` });
    fill(this.lanes, el("b.user", {}, SPEAKERS.user), el("b.agent", {}, SPEAKERS.agent));
    Object.assign(this.lanes.style, { paddingTop: `${wavesTop}px`, lineHeight: `${WAVE_PX}px` });
    this.scroller.scrollLeft = this.audio.currentTime * scale - this.scroller.clientWidth / 4;
    this.follow();
  }

  /** Shows and plays only this part. It may reach beyond the recording, so that two players can be aligned. */
  drawExcerpt(from_s, to_s, labels) {
    Object.assign(this, { labels, excerpt: { from_s, to_s: Math.min(to_s, this.call.duration_s) } });
    this.draw(this.scroller.clientWidth / (to_s - from_s));
    this.timeline.style.marginLeft = `${-from_s * this.scale}px`;
  }

  /** Before the audio has loaded, the browser keeps this position and starts from it. */
  async moveTo(at_s) {
    const position_s = Math.min(Math.max(at_s, 0), this.call.duration_s);
    this.audio.currentTime = position_s;
    if (await this.loading) this.audio.currentTime = position_s;
  }

  seek(at_s) {
    this.moveTo(at_s);
    this.onSeek(this.audio.currentTime);
    this.follow();
  }

  hear(at_s) {
    this.seek(at_s);
    this.play();
  }

  async play() {
    // A pause that overtakes the start rejects this too. A file that will not load is reported by onerror.
    if (this.excerpt && this.audio.currentTime >= this.excerpt.to_s) this.moveTo(this.excerpt.from_s);
    if (await this.loading) this.audio.play().catch(() => {});
  }

  playOrPause() {
    if (this.audio.paused) this.play();
    else this.audio.pause();
  }

  /** Shows where the audio is, and again on every frame while it plays. */
  follow() {
    if (!this.call) return;
    const { audio: { currentTime: at_s, paused }, scroller } = this;
    const x = at_s * this.scale;
    if (at_s >= this.excerpt?.to_s) this.audio.pause();
    this.playhead.style.left = `${x}px`;
    if (x < scroller.scrollLeft || x > scroller.scrollLeft + scroller.clientWidth) scroller.scrollLeft = x - 40;
    this.time.textContent = `${at_s.toFixed(1)} / ${seconds(this.call.duration_s)}`;
    this.timeline.setAttribute("aria-valuenow", at_s.toFixed(2));
    if (paused !== this.shownPaused) fill(this.toggle, el(paused ? "i.icon.play" : "i.icon.pause"), paused ? "Play" : "Pause");
    this.shownPaused = paused;
    this.onTime(at_s);
    cancelAnimationFrame(this.frame);
    if (!paused) this.frame = requestAnimationFrame(() => this.follow());
  }
}

// The dialogue

const SPEAKERS = { user: "Caller", agent: "Agent", tool: "Tool" };
const SOURCES = { recogniser: "transcribed", sent: "as sent; may not have been heard" };

/** What was said and done, in order. Each line has `start_s`, `end_s`, a `speaker` and `content`. */
function spokenLines({ user_words, words, tool_calls, keys, hang_up, events, agent: isScripted }, terms) {
  const at = (at_s, speaker, content) => ({ start_s: at_s, end_s: at_s, speaker, content });
  const user = user_words.map((line) =>
    ({ ...line, speaker: "user", content: line.text == null ? aside("a clip with no transcript") : marked(line.text, terms, "user") }));
  const agent = words.map((line) => ({
    ...line,
    speaker: "agent",
    content: [
      marked(line.heard, terms, "agent"),
      line.unheard && [" ", el("del", {}, line.unheard), aside(line.estimated ? "not heard; the cut is estimated" : "not heard")],
      isScripted && SOURCES[line.source] && aside(SOURCES[line.source]),
    ],
  }));
  // A speaker whose words are unknown still has turns.
  const wordless = events
    .filter(({ kind, speaker }) => ["take_turn", "interrupt", "backchannel"].includes(kind) && !{ user, agent }[speaker].length)
    .map((event) => ({ ...event, content: aside(`${event.kind}, ${seconds(event.end_s - event.start_s)}`) }));
  const lines = [
    ...user,
    ...agent,
    ...wordless,
    ...keys.map((key) => at(key.at_s, "user", ["presses ", el("kbd", {}, key.text)])),
    ...tool_calls.map((call) => ({ ...at(call.start_s, "tool", toolText(call, terms)), end_s: call.end_s ?? call.start_s })),
    ...(hang_up ? [at(hang_up.at_s, hang_up.by, el("i", {}, endingOf(hang_up)))] : []),
  ];
  return lines.sort((a, b) => a.start_s - b.start_s);
}

function toolText({ name, arguments: given, result, start_s, end_s, after_barge_in_s }, terms) {
  const code = (text) => el("code", {}, marked(text, terms, "tool"));
  return [
    name ? code(`${name}(${given ? JSON.stringify(given) : "…"})`) : aside("one that the agent's server hides"),
    end_s != null && result != null && [" → ", code(JSON.stringify(result))],
    aside(end_s == null ? "no result came" : `after ${seconds(end_s - start_s)}`),
    after_barge_in_s != null && el("small.alarm", {}, ` called after the caller had cut in, at ${seconds(after_barge_in_s)}`),
  ];
}

/** What went wrong or was marked, as lines that go between the spoken ones. */
function findingLines(call) {
  const line = (at_s, kind, label, ...content) => ({ start_s: at_s, end_s: at_s, kind, label, content });
  const reasonOf = ({ kind, at_s }) => call.reasons.filter(([k, s]) => k === kind && s === at_s).map(([, , text]) => ` ${text}`);
  return [
    ...outcomesOf(call).filter(({ verdict, reason }) => verdict !== "pass" && reason).map(({ verdict, name, reason, at_s }) =>
      line(at_s, verdict, badge(verdict), name && el("b.name", {}, name), reason)),
    ...call.moments.map((moment) =>
      line(moment.at_s, "moment", momentBadge(moment), momentText(moment), reasonOf(moment), draftButton(call, moment))),
    ...call.marks_s.map((at_s, index) => line(at_s, "mark", el("span.badge", {}, `◆ mark ${index + 1}`))),
  ];
}

/** Shows and copies the command that makes a scenario of one moment. */
function draftButton({ place, shell_word }, { kind, at_s }) {
  const file = `${kind}-${place}-${at_s.toFixed(2)}`.replace(/\W+/g, "-");
  const command = `duplex-sim draft ${shell_word} --at ${at_s} --out ${file}.yaml`;
  const onclick = () => {
    if (!button.dataset.label) button.after(el("span.draft", {}, el("code", {}, command), aside("Run it in this page's folder.")));
    copy(command, button, "Copy it below");
  };
  const button = el("button.link", { onclick, title: "Make a scenario of this moment" }, "Draft a test");
  return button;
}

/** Says on the button that the text was copied, or else what to do instead. */
async function copy(text, button, otherwise) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = otherwise;
  }
  setTimeout(() => (button.textContent = button.dataset.label), 2500);
}

/** Returns the lines, each with its `element`. `hear(seconds)` plays from there. */
function drawDialogue(call, hear) {
  const lines = [...spokenLines(call, searchTerms()), ...findingLines(call)].sort((a, b) => a.start_s - b.start_s);
  for (const line of lines) {
    const { start_s, speaker, kind, label, content } = line;
    const time = timeButton(start_s, () => hear(speaker ? start_s : leadIn(start_s)));
    line.element = speaker
      ? el(`div.line.${speaker}`, {}, time, el("b", {}, SPEAKERS[speaker]), el("p", {}, content))
      : el(`div.line.finding.${kind}`, {}, time, el("p", {}, label, " ", content));
  }
  addLatencies(lines, call.timing);
  const wordless = call.status === "ok" && !call.agent && !call.words.length && !call.user_words.length;
  const hint = wordless && el("p.caveat", {}, "There is no transcript. Score with --transcribe for one.");
  fill(byId("dialogue"), hint, lines.length ? lines.map((line) => line.element) : el("p.muted", {}, "Nothing was said."));
  return lines;
}

/** Each reply's first line gets its latency, and the stages of it if the agent reported any. */
function addLatencies(lines, { reply_start_s, response_latency_ms, stages = [] }) {
  const labelled = stages.map((own) => Object.entries(own ?? {}).map(([stage, ms]) => [settings.stages.labels[stage], ms]));
  const most_ms = Math.max(...labelled.map(stagesTotal));
  reply_start_s.forEach((start_s, turn) => {
    const line = lines.find((one) => one.speaker === "agent" && one.end_s > start_s);
    if (!line || line.start_s > start_s + 1 || line.element.querySelector(".wait")) return;
    const bar = labelled[turn]?.length > 0 && stageBar(labelled[turn], most_ms);
    line.element.append(el("small.wait", { title: "Response latency" }, bar, el("span", {}, `${response_latency_ms[turn]} ms`)));
  });
}

const timeButton = (at_s, onclick) => el("button.link.at", { onclick, title: "Play from here" }, seconds(at_s));

// The facts beside the dialogue

/** A list of the facts that are known. */
function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value != null);
  return known.length > 0 && el("dl", {}, known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

const withUnit = (value, digits, unit) => (value == null ? null : `${value.toFixed(digits)} ${unit}`);

function judgementFacts(judgement) {
  return facts({
    PAS: withUnit(judgement.score, 1, "of 100") ?? `unscored: ${judgement.failure}`,
    Register: withUnit(judgement.register_fit, 1, "of 5"),
    Content: withUnit(judgement.content_fit, 1, "of 5"),
    Conflict: judgement.conflict?.replace("_", " "),
    Rationale: judgement.rationale ?? (judgement.failure ? null : "This judge gives none."),
    By: judgement.judge + (judgement.indicative ? " (a small model; indicative only)" : ""),
  });
}

function audioFacts({ quality, agent_channel }) {
  const described = ({ speech_db, background_db, voices, music }) =>
    [
      speech_db != null && `speech at ${speech_db.toFixed(0)} dBFS`,
      background_db != null && `background at ${background_db.toFixed(0)} dBFS`,
      voices && "other voices",
      music && "music",
    ].filter(Boolean).join(", ");
  return facts({
    Caller: quality.user && described(quality.user),
    Agent: quality.agent && described(quality.agent),
    "Agent's channel": { first: "first (left)", second: "second (right)" }[agent_channel] ?? agent_channel,
  });
}

function clockFacts({ clock, clock: { device }, underruns }) {
  return facts({
    Mode: clock.mode === "lockstep" ? "lock-step, so no tick can be late" : `${clock.mode} clock`,
    "Median lateness": withUnit(clock.lateness_p50_ms, 1, "ms"),
    "p99 lateness": withUnit(clock.lateness_p99_ms, 1, "ms"),
    "Worst lateness": withUnit(clock.lateness_max_ms, 1, "ms"),
    "Worst backlog": withUnit(clock.backlog_max_ms, 0, "ms"),
    Underruns: underruns,
    Microphone: device && `${device.input}: ${device.input_latency_ms} ms, ${device.overflows} overflows`,
    Speaker: device && `${device.output}: ${device.output_latency_ms} ms, ${device.underflows} underflows`,
    "Output buffer": withUnit(device?.buffer_ms, 0, "ms"),
    Drift: withUnit(device?.drift_ppm, 0, "ppm"),
    "Device failure": device?.failure,
  });
}

function eventTable(events, hear) {
  const row = (tag, cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  const rows = events.map(({ start_s, end_s, speaker, kind, latency_ms, withheld }) => {
    const latency = withUnit(latency_ms, 0, "ms") ?? (withheld && `withheld: ${withheld}`);
    return row("td", [timeButton(start_s, () => hear(start_s)), seconds(end_s), speaker, kind, latency]);
  });
  const head = el("thead", {}, row("th", ["From", "To", "Speaker", "Event", "Latency"]));
  return events.length > 0 && el("table", {}, head, el("tbody", {}, rows));
}

/** `visit(seconds)` shows a finding in the dialogue and plays it. */
function drawSide(call, hear, visit) {
  const section = (title, open, content) => content && el("details", { open }, el("summary", {}, title), content);
  const outcome = ({ verdict, name, reason, at_s }) =>
    el("div.outcome", {}, playButton(`Hear this ${name}`, () => visit(at_s)),
      el("p", {}, badge(verdict), " ", el("b.name", {}, name), el("span.muted", {}, reason)));
  const passed = call.checks.filter((check) => check.verdict === "pass").length;
  const checks = call.checks.length > 0 && el("div", { id: "verdicts" }, worstFirst(call.checks).map(outcome));
  const heard = call.conditions &&
    [el("p", {}, call.conditions), el("audio", { controls: true, preload: "none", src: `${call.folder}/${call.agent_input}` })];
  fill(
    byId("side"),
    section(["Checks", aside(`${passed} of ${call.checks.length} passed`)], true, checks),
    call.notes.map((note) => el("p.note", {}, note)),
    section(settings.stages.title, true, call.timing.stages && el("p.stage-key", {}, STAGE_LABELS.map((label) => el("span", {}, stageSwatch(label), label)))),
    section("Tags", true, facts(Object.fromEntries(call.tags))),
    section("Judge", true, call.judgement && judgementFacts(call.judgement)),
    section("What the agent heard", true, heard),
    section("Prompt", true, call.prompt && el("p.prompt", {}, call.prompt)),
    section("Policy that the agent inferred", true, call.policy && facts(call.policy)),
    call.clock ? section("Clock", call.clock.mode !== "lockstep", clockFacts(call)) : section("Audio", true, audioFacts(call)),
    section(["Floor events", aside(call.events.length)], false, eventTable(call.events, hear)),
  );
}

// The dialog

/** Opens and closes a case as the address says: #case=PLACE_OR_ID&at=FINDING_SECONDS&t=PLAYHEAD_SECONDS. */
class Viewer {
  /** `rows()` is the list that ← and → move through. A row has an `item`, and the `at_s` to open it at. */
  constructor(rows) {
    const dialog = byId("case");
    Object.assign(this, { dialog, rows, lines: [] });
    this.player = new Player(dialog.querySelector(".player"), {
      onSeek: (at_s) => this.notePosition(at_s),
      onTime: (at_s) => this.showLineAt(at_s),
    });
    dialog.onclose = () => this.onClose();
    dialog.onclick = (event) => event.target === dialog && dialog.close(); // on the backdrop
    byId("close").onclick = () => dialog.close();
    byId("zoom-in").onclick = () => this.zoom(2);
    byId("zoom-out").onclick = () => this.zoom(0.5);
    byId("link").onclick = () => {
      this.notePosition(this.player.audio.currentTime);
      copy(location.href, byId("link"), "Copy the address bar");
    };
    addEventListener("resize", () => dialog.open && this.zoom(1));
    // Firefox presses the focused button when Space comes up, so that event is cancelled too.
    for (const type of ["keydown", "keyup"]) addEventListener(type, (event) => dialog.open && this.onKey(event));
    address.follow(/^(case|at|t)$/, () => this.isSeeking || (this.shown = this.show()));
  }

  static placeOf = ({ item, at_s }) => ({ case: item.place, at: at_s.toFixed(2), t: "" });

  async open(row, play, rows = this.rows) {
    Object.assign(this, { row, rows });
    // An open case takes one step of history, however many are visited, so that Back returns to the list.
    if (this.dialog.open) address.amend(Viewer.placeOf(row));
    else address.go(Viewer.placeOf(row), "case");
    await this.shown;
    if (play) this.player.play();
  }

  onClose() {
    if (this.dialog.open) return; // the event comes late, and another case has been opened since
    for (const audio of this.dialog.querySelectorAll("audio")) audio.pause();
    if (!address.get("case") || byId("no-such-case")) return;
    if (history.state === "case") history.back();
    else address.amend({ case: "", at: "", t: "" });
  }

  notePosition(at_s) {
    this.isSeeking = true;
    address.amend({ t: at_s.toFixed(2) });
    this.isSeeking = false;
  }

  async show() {
    const [name, asked] = [address.get("case"), location.hash];
    const item = pageData.find((one) => one.place === name) ?? pageData.find((one) => one.id === name);
    byId("no-such-case")?.remove();
    if (!item) {
      const note = el("p.note", { id: "no-such-case" }, `This page has no ${settings.noun} ${name}.`);
      if (name) document.querySelector("main").prepend(note);
      return this.dialog.close();
    }
    const call = await unpacked(item);
    if (location.hash !== asked) return;
    const [given_s, position_s] = ["at", "t"].map((key) => parseFloat(address.get(key)));
    const at_s = [given_s, position_s, worstFirst(outcomesOf(item))[0].at_s].find(Number.isFinite);

    byId("case-title").textContent = call.name;
    const about = [call.agent, call.role, call.level, call.date?.replace("T", " ")].filter(Boolean).join(" · ");
    fill(byId("case-facts"), about, labelsFor(call));
    const rows = this.rows();
    const index = this.row?.item === item && rows.includes(this.row) ? rows.indexOf(this.row) : rows.findIndex((row) => row.item === item);
    for (const [id, neighbour] of [["previous", rows[index - 1]], ["next", rows[index + 1]]]) {
      byId(id).disabled = !neighbour;
      byId(id).onclick = () => this.open(neighbour, !this.player.audio.paused);
    }
    const hear = (from_s) => this.player.hear(from_s);
    this.lines = drawDialogue(call, hear);
    drawSide(call, hear, (found_s) => (this.point(found_s), hear(leadIn(found_s))));
    this.drawKey(call);
    const wasOpen = this.dialog.open;
    if (!wasOpen) this.dialog.showModal();
    this.player.load(call, labelsOf(call), Number.isFinite(position_s) ? position_s : leadIn(at_s));
    this.zoom(1);
    this.point(at_s);
    if (!wasOpen) this.player.toggle.focus({ preventScroll: true });
  }

  drawKey({ checks, agent_view }) {
    const entry = (kind, text) => el("span", {}, el(`i.swatch.${kind}`), text);
    fill(
      this.dialog.querySelector(".key"),
      entry("speech", "speech"),
      checks.some((check) => check.is_floor) && entry("window", "scored window"),
      checks.some((check) => check.deadline_s) && entry("deadline", "deadline"),
      checks.some((check) => check.failed_at_s != null) && entry("failed-at", "where it failed"),
      agent_view.length > 0 && el("span", {}, "◇ the agent's own view, not measured"),
    );
  }

  /** Marks the finding or the line that starts at this time, and brings it into view. */
  point(at_s) {
    const here = this.lines.filter((line) => Math.abs(line.start_s - at_s) < 0.011);
    const chosen = here.some((line) => line.kind) ? here.filter((line) => line.kind) : here;
    for (const line of this.lines) line.element.classList.toggle("chosen", at_s > 0 && chosen.includes(line));
    const nearest = chosen[0] ?? this.lines.findLast((line) => line.start_s <= at_s) ?? this.lines[0];
    nearest?.element.scrollIntoView({ block: "center" });
  }

  showLineAt(at_s) {
    for (const { element, start_s, end_s } of this.lines) {
      const [wasNow, isNow] = [element.classList.contains("now"), start_s <= at_s && at_s < end_s];
      element.classList.toggle("now", isNow);
      if (isNow && !wasNow && !this.player.audio.paused) element.scrollIntoView({ block: "nearest" });
    }
  }

  zoom(factor) {
    const { player } = this;
    const duration_s = player.call.duration_s || 1;
    const least = (player.scroller.clientWidth - 1) / duration_s;
    const most = Math.min(MOST_SCALE, WIDEST_PX / duration_s);
    player.draw(Math.max(least, Math.min(most, player.scale * factor)));
    byId("zoom-out").disabled = player.scale <= least;
    byId("zoom-in").disabled = player.scale >= most;
  }

  onKey(event) {
    const step_s = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const isPlayKey = event.key === " " && !event.target.closest("summary, audio");
    if (event.altKey || event.ctrlKey || event.metaKey || !(step_s || isPlayKey)) return;
    event.preventDefault();
    if (event.type === "keyup") return;
    if (step_s) this.player.seek(this.player.audio.currentTime + step_s);
    else this.player.playOrPause();
  }
}

// Where every call's roles are assumed, a note at the top of the page says so once.
const someRolesKnown = pageData.some((item) => item.status === "ok" && !item.roles_assumed);

/** What a reader must know before trusting a call's findings. */
function labelsFor({ mono, looks_swapped, roles_assumed }, shownVerdict) {
  const label = (text, title) => [" ", el("span.badge.unscored", { title }, text)];
  return [
    mono && label("mono", "Both speakers share one channel, so the timing is less exact and barge-ins are not measured."),
    roles_assumed && someRolesKnown && label("roles assumed", "Nobody said who the agent is, and the calls do not show it."),
    looks_swapped && shownVerdict !== "swapped" && [" ", badge("swapped")],
  ];
}
