import {Graph} from './graph.js';
import {chip, clock, count, counted, html, meter, percent, put, rate, size, span, sum, svg, table} from './parts.js';

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;

const byId = id => document.getElementById(id);
const show = (id, ...children) => put(byId(id).lastElementChild, ...children);
const soft = text => html('span', {class: 'soft'}, text);
const nothing = text => html('p', {class: 'soft'}, text);
const namesOf = status => new Map(status.graph.boxes.map(({id, name}) => [id, name]));

function showState(state) {
  byId('state').textContent = state;
  byId('state').dataset.state = state;
}

function showHeader(status) {
  document.title = `${status.name} · Millrace`;
  put(byId('name'), status.name);
  showState(status.state);
  const input = status.bounded ? 'finite input' : 'endless input';
  const read = status.bounded && status.bytes_expected > 0 && `${percent(status.bytes_read / status.bytes_expected)} read`;
  put(byId('about'), [span(Math.round(status.elapsed)), counted(status.threads, 'thread'), input, read].filter(Boolean).join(' · '));
}

function showAnswers(id, answers) {
  byId(id).dataset.level = answers[0].level;
  show(id, answers.map(({headline, details, advice}) => html('article', {},
    html('h3', {}, headline),
    details.length > 0 && html('ul', {class: 'soft'}, details.map(detail => html('li', {}, detail))),
    advice && html('p', {class: 'advice'}, advice))));
}

/** From 0 up, with a gap where there is no value. */
function plot(times, values, top) {
  const [width, height] = [200, 40];
  const length = Math.max(times.at(-1) - times[0], 1);
  const runs = [[]];
  values.forEach((value, at) => {
    if (value === null) return runs.push([]);
    return runs.at(-1).push([(width * (times[at] - times[0])) / length, height - 1 - ((height - 4) * value) / (top || 1)]);
  });
  return svg('svg', {viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', 'aria-hidden': true},
    runs.filter(run => run.length > 1).flatMap(run => [
      svg('polygon', {points: [[run[0][0], height], ...run, [run.at(-1)[0], height]].join(' ')}),
      svg('polyline', {points: run.join(' ')}),
    ]));
}

function showTiles(status) {
  const history = status.history;
  const tile = (title, values, text, note, top) => {
    const now = values.at(-1) ?? null;
    const peak = Math.max(0, ...values);
    const period = span(history.elapsed.at(-1) - history.elapsed[0] || 0);
    return html('section', {class: 'card tile', title: `The last ${period}; at most ${text(peak)}`},
      html('h2', {}, title), html('strong', {}, now === null ? '–' : text(now)), soft(note),
      plot(history.elapsed, values, top ?? peak));
  };
  const inRecords = history.backlog_records.some(Boolean) || status.inputs.some(input => input.unit === 'records');
  const inputs = counted(sum(status.transforms, transform => transform.inputs), 'input');
  const saved = status.checkpoints ? `entries · ${size(status.checkpoints.bytes)} saved` : 'entries';
  put(byId('tiles'),
    tile('Throughput', history.records_per_second, rate, `${counted(status.records_read, 'record')} read`),
    tile('CPU', history.busy, percent, `of ${counted(status.threads, 'thread')}`, 1),
    tile('Watermark lag', history.lag, span, status.bounded ? 'none on finite input' : 'behind the clock'),
    inRecords ? tile('Backlog', history.backlog_records, count, `records in ${inputs}`)
      : tile('Backlog', history.backlog_bytes, size, `in ${inputs}`),
    tile('State', history.entries, count, saved),
    tile('Memory', history.resident_bytes, size, `of ${size(status.memory_limit)}${status.spilled ? ' · has spilled' : ''}`));
}

function showInputs(status) {
  if (status.inputs.length === 0) return show('inputs', nothing('None is open.'));
  const backlog = input => (input.unit === 'bytes' ? size(input.backlog) : counted(input.backlog, 'record'));
  const condition = input => {
    if (input.idle) return chip(`idle for ${span(input.quiet_for)}`);
    if (input.quiet_for === null) return input.backlog === null ? '' : chip('reading', 'fine');
    return input.quiet_for < 3 ? chip('caught up', 'fine') : chip(`quiet for ${span(input.quiet_for)}`, 'notice');
  };
  const inputs = [...status.inputs].sort((a, b) => b.holds_watermark - a.holds_watermark);
  const names = namesOf(status);
  const hasSeveralSources = inputs.some(input => input.transform !== inputs[0].transform);
  const unlisted = sum(status.transforms, transform => transform.inputs) - inputs.length;
  return show('inputs',
    table(['Name', '>Backlog', 'Event time (UTC)', 'Condition'], inputs.map(input => [
      [html('code', {}, input.name), hasSeveralSources && soft(` in ${names.get(input.transform)}`)],
      input.backlog === null ? '–' : backlog(input),
      html('time', {}, clock(input.event_time)),
      [condition(input), input.holds_watermark && chip('holds the watermark', 'trouble')],
    ])),
    unlisted > 0 && nothing(`And ${unlisted} more, which are less far behind.`));
}

function showRejects({rejects}) {
  if (rejects.length === 0) return show('rejects', nothing('None.'));
  return show('rejects', rejects.map(group => html('article', {},
    html('h3', {}, chip(`${group.count.toLocaleString('en')} ${group.kind}`, 'notice'), group.transform),
    html('ul', {}, [...group.latest].reverse().map(({reason, origin, record}) =>
      html('li', {}, origin && soft(`${origin} `), reason, html('code', {}, record)))))));
}

function showCheckpoints({checkpoints, now}) {
  if (!checkpoints) return show('checkpoints', nothing('This job takes none.'));
  if (checkpoints.count === 0) return show('checkpoints', nothing('None yet.'));
  const age = (Date.parse(now) - Date.parse(checkpoints.completed)) / 1000;
  return show('checkpoints', table(['Last', '>Taken', '>Pause', '>Duration', '>Size'], [[
    `${span(age)} ago`, checkpoints.count.toLocaleString('en'), span(checkpoints.pause), span(checkpoints.duration), size(checkpoints.bytes),
  ]]));
}

function showMetrics({metrics}) {
  if (metrics.length === 0) return show('metrics', nothing('The pipeline has reported none.'));
  const exact = value => value.toLocaleString('en', {maximumFractionDigits: 1});
  const text = ({kind, value}) => (kind !== 'distribution' ? exact(value)
    : `mean ${exact(value.sum / (value.count || 1))} · ${exact(value.min)} to ${exact(value.max)}`);
  return show('metrics', table(['Name', 'Transform', '>Value'], metrics.map(metric => [
    html('code', {title: metric.kind}, [metric.namespace, metric.name].filter(Boolean).join('.')), soft(metric.transform), text(metric),
  ])));
}

function showTransforms(status) {
  const names = namesOf(status);
  const rows = status.transforms.filter(({id}) => names.has(id)).map(transform => [
    names.get(transform.id),
    transform.source ? '–' : rate(transform.received_per_second),
    rate(transform.sent_per_second),
    transform.source ? '–' : count(transform.received),
    count(transform.sent),
    html('span', {class: 'line'}, meter(transform.busy), percent(transform.busy)),
    html('time', {}, transform.finished ? 'done' : clock(transform.watermark)),
    transform.lag === null ? '–' : span(transform.lag),
    transform.entries === null ? '–' : count(transform.entries),
    transform.checkpoint_bytes > 0 ? size(transform.checkpoint_bytes) : '–',
  ]);
  show('transforms', table(['Name', '>In', '>Out', '>Total in', '>Total out', 'CPU', 'Watermark (UTC)', '>Lag', '>Entries', '>Saved'], rows));
}

let graph;
let shape;

function showStatus(status) {
  // Another job may have taken over the port.
  if (shape !== JSON.stringify(status.graph)) graph = new Graph(byId('graph'), status.graph);
  shape = JSON.stringify(status.graph);
  graph.update(status);
  showAnswers('windows', status.windows);
  showAnswers('bottleneck', [status.bottleneck]);
  for (const part of [showHeader, showTiles, showInputs, showRejects, showCheckpoints, showMetrics, showTransforms]) part(status);
}

async function refresh() {
  const status = await fetch('status.json', {signal: AbortSignal.timeout(PATIENCE_MS)})
    .then(response => response.json())
    .catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  byId('lost').hidden = status !== null;
  if (status) showStatus(status);
  else showState('gone');
}

byId('expand').addEventListener('click', () => graph?.openAll(true));
byId('collapse').addEventListener('click', () => graph?.openAll(false));
refresh();
