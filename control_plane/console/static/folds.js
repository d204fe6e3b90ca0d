// A request's diff: loading what is folded, going to a line, and marking the hunks that no test notices.

import { get } from "./gate.js";
import { all, counted, one } from "./page.js";

const unfolding = new WeakMap();
const PLACE = /^#file-(\d+)(?:-line-(\d+))?$/;

export const numbersOf = (row) => all(":scope > i", row).map((cell) => Number(cell.textContent));

export function unfold(fold, wanted) {
  const load = async () => {
    fold.ariaBusy = "true";
    try {
      const elements = await get(fold.dataset.url + (wanted ? `&wanted=${wanted}` : ""));
      const hadFocus = document.activeElement === fold;
      const successor = elements.find((each) => each.matches(".context")) ?? elements[0] ?? fold.previousElementSibling;
      fold.replaceWith(...elements);
      if (!successor.matches("a, button")) successor.tabIndex = -1;
      if (hadFocus) successor.focus({ preventScroll: true });
      document.dispatchEvent(new Event("unfolded"));
    } finally {
      fold.ariaBusy = null;
      unfolding.delete(fold);
    }
  };
  if (!unfolding.has(fold)) unfolding.set(fold, load());
  return unfolding.get(fold);
}

export async function unfoldAll() {
  for (let fold; (fold = one("#reading .fold")); ) await unfold(fold);
}

export function stillFolded() {
  const folds = all("#reading .fold").map((fold) => fold.dataset);
  const lines = folds.reduce((sum, fold) => sum + Number(fold.lines), 0);
  const places = folds.reduce((sum, fold) => sum + (fold.end ? fold.end - fold.start : 1), 0);
  return places ? `Still folded: ${counted(lines, "line")} in ${counted(places, "file")}.` : "";
}

export async function goToPlace() {
  const [, number, line] = (location.hash.match(PLACE) ?? []).map(Number);
  const holds = (fold) => Number(fold.dataset.start) <= number && number < Number(fold.dataset.end);
  for (let fold; (fold = all(".fold.files").find(holds)); ) await unfold(fold, number);
  const card = document.getElementById(number >= 0 ? `file-${number}` : location.hash.slice(1));
  if (!card?.matches("details")) return;
  card.open = true;
  const findRow = () => line && all(".diff > div", card).find((row) => numbersOf(row)[1] >= line);
  for (let fold; line && !findRow() && (fold = one(".fold", card)); ) await unfold(fold);
  const row = findRow();
  all(".wanted").forEach((each) => each.classList.remove("wanted"));
  one("summary", card).focus({ preventScroll: true });
  card.scrollIntoView();
  row?.classList?.add("wanted");
  row?.scrollIntoView?.({ block: "center" });
}

export function markUnnoticed() {
  all(".unnoticed").forEach((each) => each.classList.remove("unnoticed"));
  for (const place of one("#proof").dataset.unnoticed.split(" ").filter(Boolean)) {
    const [, number, line] = place.match(PLACE).map(Number);
    const card = one(`#file-${number}`);
    const header = card && all(".hunk", card).find(({ dataset }) => Number(dataset.from) <= line && line <= Number(dataset.to));
    for (const each of [one(`.file-list [href="#file-${number}"]`), card, header]) each?.classList.add("unnoticed");
  }
}
