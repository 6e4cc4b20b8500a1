// Numbers and names, as formats.py and cells.py show them.

const MISSING = "–";
const NAME_WIDTH = 120;
const CHIP_WIDTH = 600;
const MOST_ITEMS = 30;

function fixed(value, decimals) {
  return value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

function significant(value, digits = 3) {
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "-∞";
  if (value === 0) return "0";
  if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e12) return value.toExponential(1);
  return fixed(value, Math.max(digits - 1 - Math.floor(Math.log10(Math.abs(value.toPrecision(digits)))), 0));
}

// Only none is shown as 0%, and only all as 100%.
function percent(share) {
  if (share > 0 && share < 0.001) return `${significant(100 * share, 1)}%`;
  return `${share > 0.999 && share < 1 ? "99.9" : fixed(100 * share, share === 0 || share === 1 ? 0 : 1)}%`;
}

const NUMBERS = {
  count: (value) => fixed(value, 0),
  number: (value) => significant(value),
  money: (value) => fixed(value, Math.abs(value) >= 100 ? 0 : 2),
  percent,
  p_value: (value) => (value < 1e-300 ? "< 1e-300" : significant(value, 2)),
};

function counted(amount, noun) {
  return `${fixed(amount, 0)} ${noun}${amount === 1 ? "" : "s"}`;
}

function shortened(name, width = NAME_WIDTH) {
  const letters = [...name];
  if (letters.length <= width) return name;
  return `${letters.slice(0, (width * 2) / 3).join("")}…${letters.slice(1 - width / 3).join("")}`;
}

// Without case, accents or apostrophes, "ca phe" finds "Cà phê", and "kids" finds "Kid’s".
function folded(text) {
  return text.toLowerCase().normalize("NFD").replace(/[\u0300-\u036f'’‘ʼ`´]/g, "").replace(/đ/g, "d");
}

function wordsOf(text) {
  return folded(text).split(/\s+/).filter(Boolean);
}

// Children that are strings become text, so a name can never be markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(label, onclick) {
  return element("button", { type: "button", onclick }, label);
}

function sign(text) {
  return [" ", element("span", { className: "arrow" }, text), " "];
}

function chips(names, side) {
  const shown = names.slice(0, MOST_ITEMS).map((name) => element("bdi", { className: side }, shortened(name, CHIP_WIDTH)));
  if (names.length > MOST_ITEMS) shown.push(`${fixed(names.length - MOST_ITEMS, 0)} more`);
  return shown.flatMap((chip, at) => (at ? [...sign("+"), chip] : [chip]));
}

function cellOf(value, kind) {
  if (kind in NUMBERS) return element("td", { className: "n" }, value === null ? MISSING : NUMBERS[kind](value));
  if (kind === "text") return element("td", {}, value === null ? MISSING : shortened(value));
  if (kind === "rule") return element("td", {}, ...chips(value[0], "if"), ...sign("→"), ...chips(value[1], "then"));
  return element("td", {}, ...chips(value, kind === "then" ? "then" : "if"));
}
