// Places nested boxes in rows, from top to bottom. A box has `children`, `parent` and `isOpen`, and gets `x`, `y`,
// `width` and `height`. An edge joins two closed boxes, and gets the `gaps` through which it passes other rows.

const BOX = {width: 236, height: 62};
const SPACE = {x: 20, y: 26};
const PADDING = 12;
export const TITLE_HEIGHT = 34;

const middle = box => box.x + box.width / 2;
const mean = values => values.reduce((total, value) => total + value / values.length, 0);

function childTowards(group, box) {
  while (box && box.parent !== group) box = box.parent;
  return box;
}

function rowsOf(group, edges) {
  // An end that lies outside the group is undefined.
  const links = edges
    .map(edge => ({edge, from: childTowards(group, edge.from), to: childTowards(group, edge.to)}))
    .filter(({from, to}) => from !== to);
  const inner = links.filter(({from, to}) => from && to);
  // Children come in the order in which data flows.
  for (const box of group.children) {
    box.above = [];
    box.below = inner.filter(({from}) => from === box).map(({to}) => to);
    box.row = Math.max(0, ...inner.filter(({to}) => to === box).map(({from}) => from.row + 1));
  }
  // A branch begins as late as it can, which keeps its edges short.
  for (const box of [...group.children].reverse()) {
    if (box.below.length > 0) box.row = Math.min(...box.below.map(({row}) => row)) - 1;
  }
  const rows = [];
  for (const box of group.children) (rows[box.row] ??= []).push(box);
  for (const {edge, from, to} of links) {
    let above = from ? [from] : [];
    for (let row = (from?.row ?? -1) + 1; row < (to?.row ?? rows.length); ++row) {
      const gap = {width: 0, height: 0, above, below: [to]};
      // What comes first is drawn on the left.
      from ? rows[row].push(gap) : rows[row].unshift(gap);
      edge.gaps.push(gap);
      above = [gap];
    }
    to?.above.push(...above);
  }
  return rows;
}

/** Puts each box of a row as near as can be to below what feeds it. */
function spread(row) {
  const fed = row.filter(box => box.above.length > 0);
  for (const box of fed) box.wish = mean(box.above.map(middle));
  for (const box of row.filter(other => !fed.includes(other))) {
    box.wish = fed.find(other => other.below.some(consumer => box.below.includes(consumer)))?.wish ?? 0;
  }
  row.sort((a, b) => a.wish - b.wish);
  // Boxes that would overlap form a block, which moves by the mean of their wishes.
  const blocks = [];
  const shift = block => mean(block.map(box => box.wish - middle(box)));
  let x = 0;
  for (const box of row) {
    box.x = x;
    x += box.width + SPACE.x;
    let block = [box];
    while (blocks.length > 0 && shift(blocks.at(-1)) > shift(block)) block = [...blocks.pop(), ...block];
    blocks.push(block);
  }
  for (const block of blocks) {
    const by = Math.round(shift(block));
    for (const box of block) box.x += by;
  }
}

function measure(group, edges) {
  if (!group.isOpen) return Object.assign(group, BOX);
  for (const box of group.children) measure(box, edges);
  const rows = rowsOf(group, edges);
  let y = group.parent ? TITLE_HEIGHT : PADDING;
  for (const row of rows) {
    spread(row);
    const height = Math.max(...row.map(box => box.height));
    for (const box of row) Object.assign(box, {y, height: box.height || height});
    y += height + SPACE.y;
  }
  group.parts = rows.flat();
  const left = Math.min(0, ...group.parts.map(box => box.x)) - PADDING;
  for (const box of group.parts) box.x -= left;
  const width = Math.max(0, ...group.parts.map(box => box.x + box.width)) + PADDING;
  return Object.assign(group, {width, height: y - SPACE.y + PADDING});
}

/** So far each box is placed from its group's corner. */
function place(group) {
  for (const box of group.parts) {
    box.x += group.x;
    box.y += group.y;
    if (box.isOpen) place(box);
  }
}

export function layOut(root, edges) {
  for (const edge of edges) edge.gaps = [];
  place(Object.assign(measure(root, edges), {x: 0, y: 0}));
}

/** As SVG's path data, with an arrow's head. */
export function pathOf({from, to, gaps}) {
  let [x, y] = [middle(from), from.y + from.height];
  let path = `M${x} ${y}`;
  for (const next of [...gaps.sort((a, b) => a.y - b.y), to]) {
    const [start, end] = [Math.max(y, next.y - TITLE_HEIGHT - SPACE.y), next.y - 6];
    const half = (start + end) / 2;
    path += `V${start}C${x} ${half} ${middle(next)} ${half} ${middle(next)} ${end}`;
    [x, y] = [middle(next), next.y + next.height];
    path += next === to ? `V${next.y - 1}m-4 -5l4 5l4 -5` : `V${y}`;
  }
  return path;
}
