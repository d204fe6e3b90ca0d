// What the operator has typed and sent on this page. The tab keeps it through a reload and a new sign-in.

import { one, say } from "./page.js";

const KEY = `uni-gate draft ${location.pathname}`;
export const NOUNS = { approve: "approval", deny: "denial" };
export const draft = { notes: {}, lines: {}, sent: null, recorded: null, notice: null, ...JSON.parse(sessionStorage.getItem(KEY)) };

export function keep(changes) {
  sessionStorage.setItem(KEY, JSON.stringify(Object.assign(draft, changes)));
}

export const lineNotes = () =>
  Object.values(draft.lines).filter(({ text }) => text.trim()).map(({ place, text }) => `${place}: ${text}`).join("\n");

/** A decision's whole note, exactly as it was typed. With no decision, all that was typed. */
export function noteFor(decision) {
  const typed = decision ? [draft.notes[decision]] : Object.values(draft.notes);
  return [...typed, lineNotes()].filter((text) => text?.trim()).join("\n\n");
}

/** A notice stays, through news and reloads, until it is dismissed. */
export function tell(notice) {
  keep({ notice });
  showNotice();
}

export function showNotice(words = draft.notice) {
  const note = words && noteFor();
  say(one("#notice p"), words && words + (note ? " Your note is kept:" : ""));
  say(one("#notice pre"), note);
  one("#notice").hidden = !words;
}

/** For the sign-in form, which has taken the page's place. */
export function whatWasDecided() {
  if (draft.notice) return draft.notice;
  if (draft.recorded) return `Your ${NOUNS[draft.recorded]} was recorded.`;
  if (draft.sent) return `It is not known whether your ${NOUNS[draft.sent]} was recorded. The request will say, once you sign in.`;
  return draft.wasPending ? "You had sent no decision on this request, so nothing was decided from this page." : null;
}
