// A task's hints, one at a time, and then its answer. They wait in <template> elements, which the
// browser's "find in page" does not see.

import { keyOf, read, writeIfPossible } from "./storage.js";

export function setUpHints(row, chapter) {
  const key = keyOf(chapter, `hints/${row.dataset.task}`);
  const panel = row.querySelector(".hints");
  const steps = [...panel.querySelectorAll("template")]; // the last one is the answer
  const given = panel.querySelector(".given");
  const toggle = row.querySelector(".show-hints");
  const next = panel.querySelector(".next-hint");
  const hints = steps.length - 1;

  function reveal(count) {
    for (const step of steps.slice(given.childElementCount, count)) {
      given.append(step.content.cloneNode(true));
    }
    next.textContent = count < hints ? "A stronger hint" : "Show the answer";
    if (count > hints) toggle.focus({ preventScroll: true });
    next.hidden = count > hints;
    writeIfPossible(key, { shown: Math.min(count, hints) });
  }

  toggle.onclick = () => {
    panel.hidden = !panel.hidden;
    toggle.setAttribute("aria-expanded", !panel.hidden);
    // The answer is shown only when it is asked for, even if it was seen on an earlier visit.
    if (!given.childElementCount) reveal(Math.min(read(key)?.shown || 1, hints));
    panel.scrollIntoView({ block: "nearest" }); // a long diagnosis may push it off the screen
  };
  next.onclick = () => reveal(given.childElementCount + 1);
}
