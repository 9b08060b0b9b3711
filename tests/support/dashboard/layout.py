"""What a narrow screen does to a page's text, as measured in the browser."""

_FAULTS = """(screenWidth) => {
  const faults = [], range = document.createRange();
  if (document.documentElement.scrollWidth > screenWidth) faults.push("The page is too wide");

  // A word may break only if it is wider than most of the screen.
  // A name is one word, with its hyphens.
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let text; (text = texts.nextNode()); ) {
    if (text.parentElement.closest("pre, code, .json, .visually-hidden")) continue;
    const words = text.parentElement.closest(".name, .whole-word") ? /\\S+/g : /[\\p{L}\\p{N}]+/gu;
    for (const word of text.data.matchAll(words)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      const pieces = [...range.getClientRects()].filter((each) => each.width);
      const width = pieces.reduce((sum, each) => sum + each.width, 0);
      const isBroken = pieces.some((each) => each.top >= pieces[0].bottom - 2);
      if (isBroken && width < Math.min(screenWidth * 0.6, 200)) faults.push(`Broken: ${word[0]}`);
    }
  }

  for (const each of document.querySelectorAll(".brand, .brand span, .button, time")) {
    if (each.clientWidth && each.scrollWidth > each.clientWidth + 1) faults.push(`Cut: ${each.textContent}`);
  }
  for (const field of document.querySelectorAll("[type^=date]")) {
    const given = field.offsetWidth;
    field.style.width = "max-content";
    if (field.offsetWidth > given + 1) faults.push(`Cut: ${field.name}`);
    field.style.width = "";
  }
  return faults;
}"""

_IS_UNCOVERED = """(element) => {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  const isOnTop = (y) => element.contains(document.elementFromPoint((left + right) / 2, y));
  return isOnTop(top + 2) && isOnTop(bottom - 2);
}"""


def layout_faults(page):
    return page.evaluate(_FAULTS, page.viewport_size["width"])


def is_uncovered(locator):
    """Whether it is on the screen, and under no bar."""
    return locator.evaluate(_IS_UNCOVERED)
