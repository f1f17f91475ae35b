// Ties the table, the open case and the address together. The address is #case=PLACE_OR_ID&t=SECONDS.

const dialog = byId("case");
const player = new Player((at_s) => history.replaceState(null, "", addressOf(player.recording, at_s)));
const table = new CaseTable(pageData, openRow);

function openRow({ recording, outcome }, play) {
  // One step of history for the open case, so that Back returns to the table.
  history[dialog.open ? "replaceState" : "pushState"](null, "", addressOf(recording, outcome.from_s));
  openCase(recording, outcome.from_s);
  if (play) player.play();
}

function openCase(recording, at_s) {
  const { agent, role, level } = recording;
  byId("case-title").textContent = nameOf(recording);
  byId("case-facts").textContent = [agent, role, level].filter(Boolean).join(" · ");
  byId("link").textContent = "Copy link";
  const index = table.rows.findIndex((row) => row.recording === recording);
  for (const [id, row] of [["previous", table.rows[index - 1]], ["next", table.rows[index + 1]]]) {
    byId(id).disabled = !row;
    byId(id).onclick = () => openRow(row, !player.audio.paused);
  }
  const wasOpen = dialog.open;
  if (!wasOpen) dialog.showModal();
  player.show(recording, at_s);
  if (!wasOpen) byId("play").focus();
}

function openAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const name = asked.get("case");
  const recording = pageData.find((one) => one.place === name) ?? pageData.find((one) => one.id === name);
  byId("no-such-case")?.remove();
  if (recording) {
    const at_s = parseFloat(asked.get("t"));
    return openCase(recording, Number.isFinite(at_s) ? at_s : worst(outcomesOf(recording)).from_s);
  }
  dialog.close();
  if (name) {
    document.querySelector("main").prepend(el("p.note", { id: "no-such-case" }, `This run has no case ${name}.`));
  }
}

dialog.onclose = () => {
  if (dialog.open) return; // the event comes late, and another case has been opened since
  for (const audio of dialog.querySelectorAll("audio")) audio.pause();
  if (location.hash.startsWith("#case=")) history.replaceState(null, "", "#");
};
dialog.onclick = (event) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const outside = event.clientX < left || event.clientX > right || event.clientY < top || event.clientY > bottom;
  if (event.target === dialog && outside) dialog.close();
};
byId("close").onclick = () => dialog.close();
byId("link").onclick = async (event) => {
  event.preventDefault();
  history.replaceState(null, "", byId("link").href);
  try {
    await navigator.clipboard.writeText(location.href);
    byId("link").textContent = "Copied";
    setTimeout(() => (byId("link").textContent = "Copy link"), 1500);
  } catch {
    byId("link").textContent = "Copy the address bar";
  }
};

const firstFailure = table.rows.find((row) => row.outcome.verdict === "fail");
byId("first-failure").hidden = !firstFailure;
byId("first-failure").onclick = () => openRow(firstFailure, true);

addEventListener("hashchange", openAddress);
openAddress();
