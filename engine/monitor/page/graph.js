import {TITLE_HEIGHT, layOut, pathOf} from './layout.js';
import {count, counted, html, meter, percent, put, rate, span, sum, svg} from './parts.js';

/** Composites start open, from the outside in, for as long as that shows no more boxes than this. */
const BOXES_AT_FIRST = 8;

/** A wider graph gets the whole width of the page. */
const WIDEST_BESIDE = 600;

const leavesOf = box => (box.children.length > 0 ? box.children.flatMap(leavesOf) : [box]);
const shownIn = group => group.children.flatMap(box => (box.isOpen ? [box, ...shownIn(box)] : [box]));

/** The pipeline as boxes. They are laid out when a composite opens or closes, and get new figures each second. */
export class Graph {
  #element;
  #boxes;
  #edges;
  #root = {children: [], isOpen: true};
  #status;

  constructor(element, {boxes, edges}) {
    this.#element = element;
    this.#boxes = new Map(boxes.map(box => [box.id, {...box, children: [], isOpen: false}]));
    for (const box of this.#boxes.values()) {
      box.parent = this.#boxes.get(box.parent) ?? this.#root;
      box.parent.children.push(box);
    }
    this.#edges = edges.map(({from, to, kind}) => ({from: this.#boxes.get(from), to: this.#boxes.get(to), kind}));
    const queue = [...this.#root.children];
    let shown = queue.length;
    for (const box of queue) {
      if (!box.composite || (shown > 1 && shown + box.children.length - 1 > BOXES_AT_FIRST)) continue;
      box.isOpen = true;
      shown += box.children.length - 1;
      queue.push(...box.children);
    }
    this.#draw();
  }

  openAll(isOpen) {
    for (const box of this.#boxes.values()) box.isOpen = isOpen && box.composite;
    this.#draw();
  }

  update(status) {
    this.#status = status;
    const figures = new Map(status.transforms.map(transform => [transform.id, transform]));
    const answers = [...status.windows, status.bottleneck].filter(answer => answer.level !== 'fine');
    for (const box of shownIn(this.#root).filter(box => !box.isOpen)) {
      const leaves = leavesOf(box);
      const levels = answers.filter(({transform}) => leaves.some(({id}) => id === transform)).map(({level}) => level);
      box.element.dataset.level = levels.includes('trouble') ? 'trouble' : (levels[0] ?? '');
      const parts = leaves.filter(({id}) => figures.has(id)).map(leaf => ({leaf, ...figures.get(leaf.id)}));
      if (parts.length > 0) put(box.body, this.#describe(parts, figures));
    }
  }

  #describe(parts, figures) {
    const inside = new Set(parts.map(({leaf}) => leaf));
    const entering = this.#edges.filter(({from, to}) => inside.has(to) && !inside.has(from));
    const leaving = this.#edges.filter(({from, to}) => inside.has(from) && !inside.has(to));
    const first = parts.filter(({leaf}) => entering.some(({to}) => to === leaf));
    const last = parts.filter(({leaf}) => leaving.some(({from}) => from === leaf));
    const isDone = parts.every(part => part.finished);
    const flow = (ends, total, perSecond) =>
      ends.length > 0 && (isDone ? count(sum(ends, part => part[total])) : rate(sum(ends, part => part[perSecond])));
    const flows = [flow(first, 'received', 'received_per_second'), flow(last, 'sent', 'sent_per_second')];

    const entries = sum(parts, part => part.entries);
    const {lag, watermark} = parts.at(-1);
    let note = '';
    // Only where the watermark begins or is held.
    if (lag !== null && !entering.some(({from}) => figures.get(from.id)?.watermark === watermark)) note = `lag ${span(lag)}`;
    if (entries > 0) note = counted(entries, 'entry', 'entries');
    if (parts.some(part => part.full >= 0.5)) note = 'full';
    if (isDone) note = 'done';
    const busy = sum(parts, part => part.busy);
    return [
      html('span', {class: 'line'}, html('span', {}, flows.filter(Boolean).join(' → ')), html('span', {class: 'soft'}, note)),
      html('span', {class: 'line soft'}, meter(busy), `${percent(busy)} CPU`),
    ];
  }

  #draw() {
    const visible = box => (box.parent === this.#root || (box.parent.isOpen && visible(box.parent) === box.parent)
      ? box : visible(box.parent));
    const edges = new Map();
    for (const edge of this.#edges) {
      const [from, to] = [visible(edge.from), visible(edge.to)];
      if (from !== to) edges.set(`${from.id} ${to.id} ${edge.kind}`, {from, to, kind: edge.kind});
    }
    layOut(this.#root, [...edges.values()]);
    const {width, height} = this.#root;
    const lines = [...edges.values()].map(edge =>
      svg('path', {class: edge.kind, d: pathOf(edge)}, svg('title', {}, edge.kind.replace('_', ' '))));
    Object.assign(this.#element.style, {width: `${width}px`, height: `${height}px`});
    this.#element.classList.toggle('wide', width > WIDEST_BESIDE);
    this.#element.replaceChildren(...shownIn(this.#root).map(box => this.#elementFor(box)), svg('svg', {width, height}, lines));
    if (this.#status) this.update(this.#status);
  }

  #elementFor(box) {
    const style = {left: `${box.x}px`, top: `${box.y}px`, width: `${box.width}px`, height: `${box.height}px`};
    const label = html('b', {}, box.label);
    let title = html('span', {class: 'title'}, label);
    if (box.composite) {
      title = html('button', {class: 'title', type: 'button', 'aria-expanded': box.isOpen}, label);
      if (box.isOpen) title.style.height = `${TITLE_HEIGHT - 6}px`;
      title.addEventListener('click', () => {
        box.isOpen = !box.isOpen;
        this.#draw();
        box.element.firstChild.focus();
      });
    }
    box.body = html('span');
    const kind = box.isOpen ? 'group' : `box ${box.composite ? 'closed' : ''}`;
    return (box.element = html('div', {class: kind, title: box.name, style}, title, box.body));
  }
}
