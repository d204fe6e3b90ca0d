// Notes on lines of the diff. They join the decision's note, each after its path and line.

import { draft, keep } from "./draft.js";
import { numbersOf } from "./folds.js";
import { all, one } from "./page.js";

const NOTABLE = "#reading .diff > :is(.same, .added, .removed)";

function placeOf(row) {
  const [before, after] = numbersOf(row);
  const path = row.closest("[data-path]")?.dataset.path;
  return path && (before || after) ? `${path}:${after || `${before} (removed)`}` : null;
}

function editorUnder(row, place) {
  if (row.nextElementSibling?.matches(".line-note")) return one("textarea", row.nextElementSibling);
  const note = one("#line-note").content.firstElementChild.cloneNode(true);
  const editor = Object.assign(one("textarea", note), { value: draft.lines[place]?.text ?? "", ariaLabel: `Note on ${place}` });
  editor.addEventListener("input", () => keep({ lines: { ...draft.lines, [place]: { place, text: editor.value } } }));
  editor.addEventListener("keydown", ({ key }) => key === "Escape" && one("summary", row.closest(".card")).focus({ preventScroll: true }));
  editor.addEventListener("blur", () => editor.value.trim() || note.remove());
  note.classList.add("while-pending");
  row.after(note);
  return editor;
}

export function noteOn(element) {
  const row = element?.closest(NOTABLE);
  const place = row && one(".bar .while-pending") && placeOf(row);
  if (place) editorUnder(row, place).focus();
}

/** On the selected line, or else on the first change of the file that has the focus. */
export function noteByKey() {
  const selected = !getSelection().isCollapsed && getSelection().anchorNode.parentElement.closest(NOTABLE);
  const card = document.activeElement.closest("[data-path]") ?? one("[data-path]");
  noteOn(selected || (card && one(".wanted, .lines :is(.added, .removed)", card)));
}

export function restoreNotes() {
  if (!one(".bar .while-pending") || !Object.keys(draft.lines).length) return;
  for (const row of all(NOTABLE)) {
    const place = placeOf(row);
    if (draft.lines[place]?.text.trim()) editorUnder(row, place);
  }
}
