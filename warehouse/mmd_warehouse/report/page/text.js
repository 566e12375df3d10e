// Words, numbers and elements. Text enters the page only as text nodes, or through `chartText`.
"use strict";

const byId = (id) => document.getElementById(id);
const present = (value) => value !== null && value !== undefined;
const shown = (children) => children.flat(Infinity).filter((child) => child);

/** `element("p.quiet", ...)`: strings become text nodes, lists are flattened and falsy children dropped. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...shown(children));
  return made;
}

function table(header, rows) {
  const cell = (content, column) => {
    const made = element(typeof content === "string" && content.length < 24 ? "td.short" : "td", content);
    made.dataset.label = header[column];
    return made;
  };
  return element("table",
    element("thead", element("tr", header.map((name) => element("th", name)))),
    element("tbody", rows.map((row) => element("tr", row.map(cell)))));
}

const facts = (pairs) =>
  element("dl", shown(pairs.map(([name, value]) => value && [element("dt", name), element("dd", value)])));

function number(value, digits = 3) {
  if (!present(value)) return "–";
  const size = Math.abs(value);
  const text = size && (size < 1e-6 || size >= 1e9)
    ? value.toExponential(digits - 1)
    : value.toLocaleString("en-US", { maximumSignificantDigits: digits });
  return text.replace(/^-/, "−");
}

const whole = (value) => (present(value) ? Math.round(value).toLocaleString("en-US") : "–");
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${+(100 * share).toFixed(1)}%`);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (code) => code.replaceAll("_", " ").replace(/,(?! )/g, ", ");
const shorten = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

/** Cut in the middle, because long names tend to differ at their ends. */
function abridge(text, most) {
  const letters = [...text];
  const half = Math.floor((most - 1) / 2);
  return letters.length > most ? `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}` : text;
}

/** Plotly reads tags, links and entities in every label and tooltip. */
const chartText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Plotly does not wrap a tooltip, so lines are broken here. */
const tooltip = (...lines) => shown(lines)
  .flatMap((line) => shorten(line, 240).match(/\S.{0,41}(?=\s|$)|\S{42}/gu) ?? [])
  .map(chartText).join("<br>");

const STATUS_WORDS = {
  drift: "Differs, no alert",
  no_drift_detected: "No drift detected",
  insufficient_data: "Too little data",
  no_data: "No data",
  failed: "Failed",
};
const tested = (result) => result.status === "drift" || result.status === "no_drift_detected";

function verdict(result) {
  if (!result.alert) return STATUS_WORDS[result.status];
  return tested(result) ? "Alert" : `Alert: ${STATUS_WORDS[result.status].toLowerCase()}`;
}

const badge = (result) =>
  element(`span.badge.${result.alert ? "alert" : tested(result) ? "calm" : "untested"}`, verdict(result));

const NEGATIVE = "A negative estimate is not an error: unbiased MMD² scatters around zero when two samples " +
  "are alike. It does not prove them equal, and it counts in aggregates as it is.";

/** A note for a list whose records carry the `total` from before it was cut. */
function leftOut(records, noun, place) {
  const missing = (records[0]?.total ?? 0) - records.length;
  return missing > 0 && element("p.omitted", `Left out: ${counted(missing, noun)}. Query ${place} for all.`);
}

const address = (monitor, label) => `#${new URLSearchParams({ monitor: monitor.name, window: label })}`;
