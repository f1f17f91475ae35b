// A review's figures, with a column for each group of calls. Python worked them out, and chose their words.

/** A column is { label, figures, worstOf(kind) }. `hear(moment)` plays what `worstOf` gave. */
function drawFigures(columns, hear) {
  const [{ figures: first }] = columns;
  const isMoment = ({ unit }) => unit === "a minute";

  const card = (title, rows, shared, ...more) => {
    const head = columns[0].label != null &&
      el("thead", {}, el("tr", {}, el("td"), columns.map(({ label, figures }) =>
        el("th", { scope: "col" }, el("b", {}, label), el("br"), el("small", {}, figures.extent)))));
    const body = rows.map(({ key, name }) => {
      const scale = scaleOf(columns.flatMap(({ figures }) => figures.rows.filter((row) => shared(row, key))), key);
      const cells = columns.map(({ figures, worstOf }) => {
        const moment = worstOf(key);
        const play = moment && playButton(`Hear the worst ${key}`, () => hear(moment));
        return el("td", {}, figureCell(figures.rows.find((row) => row.key === key) ?? {}, scale), play);
      });
      return el("tr", {}, el("th", { scope: "row" }, name), cells);
    });
    const table = el("table.figures", {}, head, el("tbody", {}, body, more));
    return el(`section.card${columns.length > 2 ? ".wide" : ""}`, {}, el("h2", {}, title), el("div.scrolls", {}, table));
  };

  const withheld = el("tr.withheld", {}, el("th", { scope: "row" }, "Withheld"), columns.map(({ figures }) =>
    el("td", {}, el("small", {}, figures.withheld.length ? figures.withheld.map((line) => el("p", {}, line)) : "nothing"))));
  const sameUnit = (row, key) => row.key.endsWith("_ms") === key.endsWith("_ms") && !isMoment(row);
  fill(
    byId("figures"),
    card("Latency and answers", first.rows.filter((row) => !isMoment(row)), sameUnit, withheld),
    card("Moments per call-minute", first.rows.filter(isMoment), isMoment),
  );
}

/** From a value to percent of a bar. All the figures in one unit share it. */
function scaleOf(figures, key) {
  const ends = figures.flatMap(({ low, value, high }) => [low, value, high]);
  const [least, most] = key === "answered" ? [0, 100] : [Math.min(0, ...ends), Math.max(0, ...ends)];
  return (value) => (100 * (value - least)) / (most - least || 1);
}

function figureCell({ text, range, value, low, high, count }, percent) {
  if (value == null) return el("div", {}, el("small", {}, "unknown: there was none to measure"));
  const [band, dot] = [el("i.range"), el("i.dot")];
  if (low != null) Object.assign(band.style, { left: `${percent(low)}%`, right: `${100 - percent(high)}%` });
  dot.style.left = `${percent(value)}%`;
  const detail = el("small", {}, range, el("span.between", {}, " · "), el("span.count", {}, `n = ${count}`));
  return el("div", {}, el("div.pair", {}, el("b", {}, text), detail), el("div.bar", {}, low != null && band, dot));
}
