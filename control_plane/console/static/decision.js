// Approving and denying, and saying truly what came of it.

import { draft, keep, lineNotes, noteFor, NOUNS, showNotice, tell } from "./draft.js";
import { stillFolded } from "./folds.js";
import { operator, post, Silence, SILENT_MS } from "./gate.js";
import { all, one, say } from "./page.js";

let isSending = false;

export function openDialog(decision) {
  if (one(`[data-opens=${decision}]`)?.disabled !== false) return;
  const dialog = one(`#${decision}`);
  say(one(".line-notes", dialog), lineNotes());
  sayIfTooLong(one("form", dialog));
  dialog.showModal();
}

/** A concern that comes up while the dialog is open must be weighed too. */
export function updateConcerns() {
  const concerns = one("#concerns");
  if (!concerns) return;
  const folded = stillFolded();
  for (const place of all(".still-folded")) place.textContent = folded;
  one("#unfold").hidden = !folded;
  const listed = all("li:not(:empty)", concerns).map((item) => item.textContent).join();
  if (concerns.dataset.listed !== listed) one("input", concerns).checked = false;
  concerns.dataset.listed = listed;
  concerns.hidden = concerns.disabled = !listed;
}

function sayIfTooLong(form) {
  const [length, most] = [[...noteFor(form.dataset.decision)].length, Number(form.dataset.longestNote)];
  const figure = (number) => number.toLocaleString("en");
  const words = `The note has ${figure(length)} characters, and ${figure(most)} fit. Shorten it by ${figure(length - most)}.`;
  say(one(".problem", form), length > most ? words : null);
  return length > most;
}

function setSending(form, words) {
  isSending = Boolean(words);
  say(one(".sending", form), words);
  for (const control of all("button, textarea", form)) control.disabled = isSending;
  form.closest("dialog").setAttribute("closedby", isSending ? "none" : "closerequest");
}

function recorded(decision) {
  keep({ recorded: decision, sent: null, notes: {}, lines: {} });
  tell(null);
}

async function send(form, url) {
  const { decision, tree } = form.dataset;
  const noun = NOUNS[decision];
  keep({ sent: decision });
  setSending(form, `Sending your ${noun}. It cannot be taken back.`);
  const late = `The gate does not answer. Your ${noun} has been sent, and will count if the gate wakes up.`;
  const warning = setTimeout(say, SILENT_MS, one(".sending", form), late);
  try {
    await post(`${url}/decision`, { decision, tree, note: noteFor(decision) });
    recorded(decision);
  } catch (error) {
    if (!(error instanceof Silence)) {
      keep({ sent: null });
      tell(`Your ${noun} was not recorded. ${error.message}`);
    } else if (draft.sent) {
      tell(`The gate does not answer, so it is not known whether your ${noun} was recorded. This page will say.`);
    }
    if (error.status === 401) location.reload();
  } finally {
    clearTimeout(warning);
    setSending(form, null);
    form.closest("dialog").close();
    one(draft.notice ? "#notice" : "#next").focus();
  }
}

/** Called with each answer of the gate. */
export function settle() {
  const { state, decidedBy, decision } = one("#state").dataset;
  if (state === "pending") {
    if (draft.sent && !isSending) tell(`Your ${NOUNS[draft.sent]} has not been recorded so far. You can send it again.`);
    return;
  }
  const by = decidedBy ? `${decidedBy} had ${decision === "approve" ? "approved" : "denied"} it` : `it was ${state}`;
  if (draft.sent && draft.sent === decision && decidedBy === operator) recorded(decision);
  else if (draft.sent) tell(`Your ${NOUNS[draft.sent]} was not recorded: ${by} first.`);
  else if (draft.wasPending && !draft.recorded && !draft.notice && (noteFor() || one("dialog.while-pending[open]"))) {
    tell(`Your ${NOUNS[one("dialog.while-pending[open]")?.id] ?? "decision"} was not recorded: ${by} before you sent it.`);
  }
  keep({ sent: null, wasPending: false });
  const leftovers = all(".while-pending");
  if (!leftovers.length) return;
  leftovers.forEach((element) => element.remove());
  scrollTo(0, 0);
  one(draft.notice ? "#notice" : "#next").focus({ preventScroll: true });
}

export function runDecision(url, askNow) {
  if (one("[data-decision][data-tree]")) keep({ wasPending: true });
  for (const form of all("form[data-decision]")) {
    const { note } = form.elements;
    note.value = draft.notes[form.dataset.decision] ?? "";
    note.addEventListener("input", () => {
      keep({ notes: { ...draft.notes, [form.dataset.decision]: note.value } });
      sayIfTooLong(form);
      showNotice();
    });
    form.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      const confirms = (event.ctrlKey || event.metaKey) && !event.repeat;
      if (confirms || event.target.matches("input")) event.preventDefault(); // Enter on a checkbox would submit.
      if (confirms) form.requestSubmit();
    });
    form.addEventListener("click", (event) => {
      if (event.target.matches(".cancel")) form.closest("dialog").close();
      // The second half of a double click must not confirm what the first half opened.
      if (event.target.matches(".primary") && event.detail > 1) event.preventDefault();
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!isSending && !sayIfTooLong(form)) send(form, url).then(askNow);
    });
  }
  addEventListener("keydown", (event) => isSending && event.key === "Escape" && event.preventDefault());
}
