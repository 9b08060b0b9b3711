// Copy buttons, relative times, drafts, and a guard against sending a form twice. Pages also work
// without it.
"use strict";

{
  const UNITS = [[86400, "day"], [3600, "hour"], [60, "minute"]];

  // This must give the same words as the `when` filter in tags.py.
  const relative = (moment) => {
    const seconds = (moment - Date.now()) / 1000;
    const [size, unit] = UNITS.find(([size]) => Math.abs(seconds) >= size) ?? [];
    if (!size) return null;
    const number = Math.round(Math.abs(seconds) / size);
    const span = `${number} ${unit}${number === 1 ? "" : "s"}`;
    return seconds > 0 ? `in ${span}` : `${span} ago`;
  };

  setInterval(() => {
    for (const time of document.querySelectorAll("time:not([data-words])")) {
      const words = relative(new Date(time.dateTime));
      if (words && words !== time.textContent) time.textContent = words;
    }
  }, 20000);

  // A tap shows the exact time, because a phone cannot hover to see the title.
  const toggleExactTime = (time) => {
    if (time.dataset.words) {
      time.textContent = time.dataset.words;
      delete time.dataset.words;
    } else {
      time.dataset.words = time.textContent;
      const style = { dateStyle: "medium", timeStyle: "long" };
      time.textContent = new Date(time.dateTime).toLocaleString(undefined, style);
    }
  };

  // Over plain HTTP to another machine, browsers offer no clipboard object.
  const copyBySelection = (text) => {
    const focused = document.activeElement;
    const box = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
    box.className = "visually-hidden";
    document.body.append(box);
    box.select();
    const isCopied = document.execCommand("copy");
    box.remove();
    focused.focus();
    return isCopied;
  };

  const copy = async (button) => {
    const text = button.dataset.copy;
    const written = navigator.clipboard?.writeText(text).then(() => true, () => false);
    const isCopied = (await written) || copyBySelection(text);
    document.getElementById("said").textContent = isCopied ? "Copied" : "Could not copy";
    const shape = button.querySelector("use");
    shape.setAttribute("href", isCopied ? "#i-tick" : "#i-cross");
    button.classList.toggle("copied", isCopied);
    setTimeout(() => {
      shape.setAttribute("href", "#i-copy");
      button.classList.remove("copied");
    }, 1500);
  };

  // Ignore a second tap on a submit button. Its reply, "already exists", would replace the new secret.
  const RESEND_AFTER_MS = 10000;
  let sentAt = 0;
  document.addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    if (Date.now() - sentAt < RESEND_AFTER_MS) event.preventDefault();
    else sentAt = Date.now();
  });
  addEventListener("pageshow", () => { sentAt = 0; });

  // Typed words are kept in the tab, because a redaction or the end of a sign-in forces a reload.
  const drafts = () => document.querySelectorAll("[data-draft]");
  document.addEventListener("submit", ({ target }) => sessionStorage.setItem("sent", target.action));
  addEventListener("pagehide", () => {
    for (const box of drafts()) if (box.value) sessionStorage.setItem(box.form.action, box.value);
  });
  addEventListener("pageshow", () => {
    // A form that led to a page for strangers did not arrive, so its words are still needed.
    if (!document.querySelector(".auth")) sessionStorage.removeItem(sessionStorage.getItem("sent"));
    sessionStorage.removeItem("sent");
    for (const box of drafts()) {
      box.value ||= sessionStorage.getItem(box.form.action) ?? "";
      sessionStorage.removeItem(box.form.action);
    }
  });

  // This stops a reload of the page from sending its form again.
  history.replaceState(null, "", location.href);

  // A link to a turn needs no fragment. After a reload or Back, the browser restores the scroll.
  const chosen = document.querySelector(".turn.chosen");
  if (chosen && !location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate") {
    chosen.focus({ preventScroll: true });
    chosen.scrollIntoView();
  }

  // A page of turns has too many links to Tab through on the way to its bar.
  document.addEventListener("keydown", ({ key, isComposing }) => {
    if (key === "Escape" && !isComposing) document.querySelector(".dock a")?.focus();
  });

  document.querySelector("form[data-auto-submit]")?.submit();

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-copy]");
    if (button) copy(button);
    else if (target.matches("time") && !target.closest("summary")) toggleExactTime(target);
  });
}
