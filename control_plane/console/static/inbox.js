// The inbox. A row that ends keeps its place until the page is loaded again, and none moves under the pointer.

import { follow, get } from "./gate.js";
import { all, morph, one } from "./page.js";

const POINTER_REST_MS = 1500;

export function runInbox(inbox) {
  let pointedAt = -Infinity;
  inbox.addEventListener("pointermove", () => (pointedAt = performance.now()));
  const count = () => {
    const ready = all("[data-waits-for=operator]", inbox).length;
    one("#waiting").textContent = ready ? `${ready} ready, oldest first` : "";
    document.title = `${ready ? `(${ready}) ` : ""}Inbox · uni-gate`;
  };
  const refresh = (row) => {
    const shown = document.getElementById(row.id);
    if (shown) morph(shown, row);
    return shown;
  };
  const update = async (rows) => {
    const mayMove = performance.now() - pointedAt > POINTER_REST_MS;
    const open = new Set(rows.map((row) => row.id));
    const ended = all(".row:not([data-waits-for=''])", inbox).filter((row) => !open.has(row.id));
    for (const row of rows) {
      const shown = refresh(row);
      const group = row.dataset.waitsFor && one(`#for-${row.dataset.waitsFor} .rows`);
      const stays = shown && (shown.parentNode === group || row.dataset.waitsFor === "gate");
      if (!group || stays || !mayMove) continue;
      const hadFocus = shown === document.activeElement;
      group.append(shown ?? row.cloneNode(true));
      if (hadFocus) shown.focus();
    }
    for (const row of ended) (await get(`${row.href}/row`)).forEach(refresh);
    count();
    return mayMove;
  };
  count();
  follow("/news", inbox.dataset.version, update, () => 1000);
}

/** The oldest ready request after this page's, or else the oldest of all, or else the inbox. */
export async function goToNext() {
  const here = one("[data-request]")?.dataset;
  const order = (id, asked) => `${asked} ${id}`;
  const ready = (await get("/news")).filter((row) => row.dataset.waitsFor === "operator" && row.id !== `request-${here?.request}`);
  const later = ready.find((row) => here && order(row.id, row.dataset.asked) > order(`request-${here.request}`, here.asked));
  location.assign((later ?? ready[0])?.getAttribute("href") ?? "/");
}
