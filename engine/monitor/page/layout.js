// Places nested boxes in rows, from top to bottom. A box has `children`, `parent` and `isOpen`, and gets `x`, `y`,
// `width` and `height`. An edge joins two closed boxes, and gets the `lanes` through which it passes other rows.

const BOX = {width: 236, height: 62};
const GAP = {x: 20, y: 26};
const PADDING = 12;
export const TITLE_HEIGHT = 34;

function childTowards(group, box) {
  while (box && box.parent !== group) box = box.parent;
  return box;
}

function rowsOf(group, edges) {
  const links = edges
    .map(edge => ({edge, from: childTowards(group, edge.from), to: childTowards(group, edge.to)}))
    .filter(({from, to}) => from && to && from !== to);
  // Children come in the order in which data flows.
  for (const box of group.children) {
    box.above = [];
    box.row = Math.max(0, ...links.filter(link => link.to === box).map(link => link.from.row + 1));
  }
  // A branch begins as late as it can, which keeps its edges short.
  for (const box of [...group.children].reverse()) {
    const consumers = links.filter(link => link.from === box);
    if (consumers.length > 0) box.row = Math.min(...consumers.map(link => link.to.row)) - 1;
  }
  const rows = [];
  for (const box of group.children) (rows[box.row] ??= []).push(box);
  for (const {edge, from, to} of links) {
    let previous = from;
    for (let row = from.row + 1; row < to.row; ++row) {
      previous = {width: 0, height: 0, above: [previous]};
      rows[row].push(previous);
      edge.lanes.push(previous);
    }
    to.above.push(previous);
  }
  return rows.filter(Boolean);
}

function measure(group, edges) {
  if (!group.isOpen) return Object.assign(group, BOX);
  for (const box of group.children) measure(box, edges);
  group.rows = rowsOf(group, edges);
  let y = group.parent ? TITLE_HEIGHT : PADDING;
  let widest = 0;
  for (const row of group.rows) {
    const pull = ({above}) => above.reduce((total, box) => total + (box.x + box.width / 2) / above.length, 0);
    row.sort((a, b) => pull(a) - pull(b));
    const width = row.reduce((total, box) => total + box.width + GAP.x, -GAP.x);
    const height = Math.max(...row.map(box => box.height));
    let x = -width / 2;
    for (const box of row) {
      Object.assign(box, {x, y, height: box.height || height});
      x += box.width + GAP.x;
    }
    y += height + GAP.y;
    widest = Math.max(widest, width);
  }
  return Object.assign(group, {width: widest + 2 * PADDING, height: y - GAP.y + PADDING});
}

/** So far each box is placed from the middle of its group's top. */
function place(group) {
  for (const box of group.rows.flat()) {
    box.x += group.x + group.width / 2;
    box.y += group.y;
    if (box.isOpen) place(box);
  }
}

export function layOut(root, edges) {
  for (const edge of edges) edge.lanes = [];
  place(Object.assign(measure(root, edges), {x: 0, y: 0}));
}

/** As SVG's path data. */
export function pathOf({from, to, lanes}) {
  let [x, y] = [from.x + from.width / 2, from.y + from.height];
  let path = `M${x} ${y}`;
  for (const next of [...lanes, to]) {
    const [nextX, nextY] = [next.x + next.width / 2, next.y];
    const bend = Math.max(y, nextY - 2 * GAP.y);
    const middle = (bend + nextY - 6) / 2;
    path += `V${bend}C${x} ${middle} ${nextX} ${middle} ${nextX} ${nextY - 6}`;
    [x, y] = [nextX, nextY + next.height];
    path += next === to ? `V${nextY - 1}m-4 -5l4 5l4 -5` : `V${y}`;
  }
  return path;
}
