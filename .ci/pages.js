// Lays out each page that `pages` lists, at the width of a phone and of a desktop, and writes a
// VERDICT line for every fault.

const WIDTHS = [360, 1100];
const SMALLEST_TEXT = 9;

function* faultsOf(view, phrases) {
  const page = view.document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  for (const phrase of phrases) {
    if (!page.body.textContent.includes(phrase)) yield `lacks "${phrase}"`;
  }
  // The line that repeats a validation names the columns that it ignores.
  const stray = page.documentElement.outerHTML.replace(/--ignore \w+/, "").match(/SECRET|patient_id|NaN/);
  if (stray) yield `holds "${stray[0]}"`;
  for (const element of all("script, link, iframe, object, [src], [href]:not([href^='#'])")) {
    yield `has a ${element.localName} that could run or fetch something`;
  }
  if (/url\(|@import/.test(all("style").map((style) => style.textContent).join())) yield "has a style that fetches";
  if (page.documentElement.scrollWidth > page.documentElement.clientWidth) yield "scrolls sideways";
  if (all("figure svg").length === 0) yield "has no plot";
  for (const plot of all("figure svg")) {
    const frame = plot.getBoundingClientRect();
    const name = plot.getAttribute("aria-label");
    const scale = frame.width / plot.viewBox.baseVal.width;
    for (const text of plot.querySelectorAll("text")) {
      const box = text.getBoundingClientRect();
      const overhang = Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
      if (text.textContent && overhang > 1) yield `cuts off "${text.textContent}" in "${name}"`;
      if (parseFloat(view.getComputedStyle(text).fontSize) * scale < SMALLEST_TEXT) yield `has tiny text in "${name}"`;
    }
  }
}

function open(source, width) {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.style = `width:${width}px;height:800px;border:0`;
  frame.contentDocument.write(source);
  frame.contentDocument.close();
  return frame.contentWindow;
}

const faults = new Set();
const pages = [...document.querySelectorAll("data")];
for (const page of pages) {
  const source = new TextDecoder().decode(Uint8Array.from(atob(page.value), (byte) => byte.charCodeAt(0)));
  for (const width of WIDTHS) {
    for (const fault of faultsOf(open(source, width), page.title.split("|"))) faults.add(`${page.id} at ${width}px ${fault}`);
  }
}

// A page with one of each fault shows that the checks can fail.
const broken = `<!doctype html><style>p{background:url(#)}</style><p style="width:2000px">NaN<object></object>
  <figure><svg width="100" viewBox="0 0 400 50"><text x="390" y="20">cut off</text></svg></figure>`;
const caught = [...faultsOf(open(broken, WIDTHS[0]), ["absent"])];
if (caught.length !== 7) faults.add(`the checks find ${caught.length} of a broken page's 7 faults`);
if (pages.length === 0) faults.add("there is no page to check");

document.body.textContent = [...(faults.size ? faults : ["all pages pass"])].map((line) => `\nVERDICT ${line}\n`).join("");
