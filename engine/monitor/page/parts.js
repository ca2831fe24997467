// Elements and figures. Whatever comes from the job becomes a text node, and never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // The page's policy forbids the style attribute, but not its properties.
    if (name === 'style') Object.assign(node.style, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** Replaces what an element holds, unless that is the same or is selected for copying. */
export function put(parent, ...children) {
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(parent, true)) return;
  const fresh = fill(parent.cloneNode(false), {}, children);
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}

export const chip = (text, level = '') => html('span', {class: `chip ${level}`}, text);
export const meter = share => html('span', {class: 'meter'}, html('i', {style: {width: percent(share)}}));

/** Headings that start with > are of columns that are aligned right. */
export function table(headings, rows) {
  const align = column => ({class: headings[column].startsWith('>') ? 'number' : ''});
  return html('table', {},
    html('thead', {}, html('tr', {}, headings.map((text, column) => html('th', align(column), text.replace('>', ''))))),
    html('tbody', {}, rows.map(cells => html('tr', {}, cells.map((cell, column) => html('td', align(column), cell))))));
}

export const sum = (items, read) => items.reduce((total, item) => total + read(item), 0);

function scaled(value, gap) {
  const prefixes = ['', 'k', 'M', 'G', 'T', 'P', 'E'];
  let power = 0;
  for (; value >= 999.5 && power + 1 < prefixes.length; ++power) value /= 1000;
  return `${Number(value < 10 && power === 0 ? value.toFixed(1) : value.toPrecision(3))}${gap}${prefixes[power]}`;
}

export const count = value => scaled(value, '');
export const size = bytes => `${scaled(bytes, ' ')}B`;
export const rate = value => `${count(value)}/s`;
export const percent = share => `${Math.round(100 * Math.min(share, 1))}%`;
export const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;
export const clock = time => time?.replace('T', ' ').slice(0, -5) ?? '–';

export function span(seconds) {
  if (seconds < 0.9995) return `${count(1000 * Math.max(seconds, 0))}ms`;
  if (seconds < 9.95) return `${count(seconds)}s`;
  const whole = Math.round(seconds);
  const pair = (value, ratio, large, small) =>
    `${Math.floor(value / ratio)}${large}${value % ratio ? ` ${value % ratio}${small}` : ''}`;
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return pair(whole, 60, 'min', 's');
  return whole < 86400 ? pair(Math.floor(whole / 60), 60, 'h', 'min') : pair(Math.floor(whole / 3600), 24, 'd', 'h');
}
