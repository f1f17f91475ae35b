// The table of cases. A row stands for its case's worst outcome among those that the filters let through.

const ROWS_AT_ONCE = 200;

const COLUMNS = [
  { name: "Verdict", value: (row) => rank(row.outcome.verdict), cell: (row) => badge(row.outcome.verdict) },
  { name: "Case", value: (row) => nameOf(row.recording), cell: caseLink },
  { name: "Agent", value: (row) => row.recording.agent },
  { name: "Level", value: (row) => row.recording.level },
  { name: "Check", value: (row) => row.outcome.action },
  { name: "Latency", value: (row) => row.outcome.latency_ms, cell: (row, ms) => `${ms} ms` },
  { name: "PAS", value: (row) => row.recording.pas, cell: (row, pas) => pas.toFixed(0) },
  { name: "Reason", value: (row) => row.outcome.reason },
];
const FILTERS = {
  verdict: (row) => row.outcome.verdict,
  agent: (row) => row.recording.agent,
  level: (row) => row.recording.level,
  role: (row) => row.recording.role,
  check: (row) => row.outcome.action,
};

const nameOf = (recording) => recording.id + (recording.repeat > 1 ? ` #${recording.repeat}` : "");
const collator = new Intl.Collator("en", { numeric: true });

function caseLink({ recording, outcome }, name) {
  return el("a", { href: addressOf(recording, outcome.from_s) }, name);
}

function searchable(recording, outcome) {
  const words = recording.words.flatMap((said) => [said.heard, said.unheard]);
  const lines = [...recording.script, ...recording.sent].map((line) => line.text);
  const { agent, role, notes } = recording;
  return [nameOf(recording), agent, role, outcome.action, outcome.reason, ...notes, ...words, ...lines]
    .join("\n")
    .toLowerCase();
}

class CaseTable {
  /** `open(row, play)` is called when a row is chosen. */
  constructor(recordings, open) {
    this.open = open;
    this.cases = recordings.map((recording) =>
      outcomesOf(recording).map((outcome) => ({ recording, outcome, text: searchable(recording, outcome) })),
    );
    const all = this.cases.flat();
    this.columns = COLUMNS.filter((column) => all.some((row) => column.value(row) != null));
    this.order = { column: COLUMNS[0], sign: 1 };
    this.selects = Object.entries(FILTERS).flatMap(([name, value]) => this.addFilter(name, value, all));
    this.addHeaders();
    byId("filters").oninput = () => this.update();
    byId("show-more").onclick = () => this.showMore();
    this.update();
  }

  addFilter(name, value, all) {
    const choices = [...new Set(all.map(value))].filter(Boolean).sort(collator.compare);
    if (choices.length < 2) return [];
    const label = (choice) => (name === "verdict" ? VERDICTS[choice] : choice);
    const options = choices.map((choice) => el("option", { value: choice }, label(choice)));
    const any = el("option", { value: "" }, `Any ${name}`);
    const select = el("select", { id: `filter-${name}`, ariaLabel: name }, any, options);
    byId("filters").append(select);
    return [{ select, value }];
  }

  addHeaders() {
    this.headers = this.columns.map((column) => {
      const onclick = () => {
        this.order = { column, sign: this.order.column === column ? -this.order.sign : 1 };
        this.update();
      };
      return el(`th.${column.name.toLowerCase()}`, { scope: "col" }, el("button", { onclick }, column.name));
    });
    fill(byId("table").tHead, el("tr", {}, el("td"), this.headers));
  }

  update() {
    const terms = byId("search").value.toLowerCase().split(/\s+/);
    const chosen = this.selects.filter(({ select }) => select.value);
    const matches = (row) =>
      chosen.every(({ select, value }) => value(row) === select.value) &&
      terms.every((term) => row.text.includes(term));
    const worstFirst = (a, b) => rank(a.outcome.verdict) - rank(b.outcome.verdict);
    this.rows = this.cases.map((rows) => rows.filter(matches).sort(worstFirst)[0]).filter(Boolean);
    this.rows.sort((a, b) => this.compare(a, b));

    const direction = this.order.sign > 0 ? "ascending" : "descending";
    this.headers.forEach((header, index) => {
      header.setAttribute("aria-sort", this.columns[index] === this.order.column ? direction : "none");
    });
    byId("count").textContent = `${this.rows.length} of ${this.cases.length}`;
    fill(byId("table").tBodies[0]);
    this.showMore();
  }

  /** Unknown values come last in either direction. */
  compare(first, second) {
    const [a, b] = [first, second].map(this.order.column.value);
    if (a == null || b == null) return (a == null) - (b == null);
    return this.order.sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  }

  showMore() {
    const body = byId("table").tBodies[0];
    const shown = body.rows.length;
    body.append(...this.rows.slice(shown, shown + ROWS_AT_ONCE).map((row) => this.draw(row)));
    byId("show-more").hidden = body.rows.length === this.rows.length;
  }

  draw(row) {
    const cells = this.columns.map((column) => {
      const value = column.value(row);
      const content = value != null && (column.cell ? column.cell(row, value) : value);
      return el(`td.${column.name.toLowerCase()}`, {}, content);
    });
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return; // the link opens in a new tab
      event.preventDefault();
      this.open(row, Boolean(event.target.closest("button")));
    };
    return el("tr", { onclick }, el("td", {}, playButton(`Hear ${nameOf(row.recording)}`)), cells);
  }
}
