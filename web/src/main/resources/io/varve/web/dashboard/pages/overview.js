import {get} from './api.js';
import {chart} from './chart.js';
import {card, h, icon, meter, poll, update} from './dom.js';
import {bytes, clock, count, number, rounded} from './format.js';

const SPANS = [['5 minutes', 300_000], ['1 hour', 3_600_000]];
const perSecond = value => `${bytes(value)}/s`;
const millis = value => `${rounded(value)} ms`;
const WAITING = 'The first figures are on their way';
const CHARTS = [
  {title: 'Throughput, over all copies', format: perSecond, least: 1 << 20, binary: true, filled: true, idle: WAITING, series: [
    {key: 'written', label: 'Written', colour: 'accent'},
    {key: 'read', label: 'Read', colour: 'ochre'},
    {key: 'repaired', label: 'Repair', colour: 'violet'}]},
  {title: 'Metadata calls', format: value => `${rounded(value)}/s`, least: 10, filled: true, idle: WAITING, series: [
    {key: 'changes', label: 'Changes', colour: 'accent'},
    {key: 'questions', label: 'Questions', colour: 'ochre'}]},
  {title: 'Disk sync latency, on the slowest server', format: millis, least: 1, idle: 'Nothing was written in this time', series: [
    {key: 'syncMedianMs', label: 'Median', colour: 'accent'},
    {key: 'syncP99Ms', label: '99th percentile', colour: 'ochre'}]},
  {title: 'Metadata change latency', format: millis, least: 1, idle: 'Nothing was changed in this time', series: [
    {key: 'changeMedianMs', label: 'Median', colour: 'accent'},
    {key: 'changeP99Ms', label: '99th percentile', colour: 'ochre'}]},
];

function verdict({outage, health, reportedMillis}) {
  if (outage) {
    return ['bad', 'The cluster does not answer', [outage, health && `What is shown below is from ${clock(reportedMillis, 'medium')}.`]];
  } else if (health.unavailable) {
    return ['bad', 'Some data cannot be read', health.problems];
  } else if (!health.writable) {
    return ['bad', 'The cluster is not taking writes', health.problems];
  } else if (health.problems.length) {
    return ['warn', 'The cluster is working, but needs attention', health.problems];
  }
  return ['good', 'The cluster is healthy', ['Everything stored has all its copies, and writes are accepted.']];
}

function banner(report) {
  const [kind, headline, sentences] = verdict(report);
  return h(`section.card.verdict.${kind}`, h('span.badge', icon(kind)),
    h('div', h('h1', headline), sentences.filter(Boolean).map(sentence => h('p', sentence))));
}

function repair({atRisk, repairTotal}, latest) {
  const done = repairTotal - atRisk;
  return atRisk > 0 && card('Repair', meter(done / repairTotal, 'violet'),
    h('p.quiet', `${number(done)} of ${count(repairTotal, 'chunk')} restored to full strength; ${number(atRisk)} to go. `,
      latest?.repaired > 0 && `Copying at ${perSecond(latest.repaired)}.`));
}

const fullness = share => share > 0.95 ? 'bad' : share > 0.85 ? 'warn' : 'accent';

function tiles(health) {
  const tile = (title, value, detail) => h('section.card.tile', h('h2', title), h('strong', value), detail);
  const used = 1 - health.availableBytes / Math.max(1, health.totalBytes);
  const up = servers => `${servers.filter(server => server.up).length} of ${servers.length}`;
  return h('div.tiles',
    tile('Room for files', [bytes(health.availableBytes), h('small', ` free of ${bytes(health.totalBytes)}`)], meter(used, fullness(used))),
    tile('Files and directories', number(health.inodes), h('p.quiet', `in ${count(health.chunks, 'chunk')}`)),
    tile('Chunk servers up', up(health.chunkServers), h('p.quiet', `and ${up(health.metaServers)} meta servers`)),
    tile('Clients', number(health.clients), h('p.quiet', 'mounts, programs and daemons')));
}

function chunkServer(server) {
  const [kind, state] = !server.up ? ['bad', 'down'] : server.draining ? ['warn', 'draining'] : ['good', 'up'];
  const used = server.capacityBytes ? 1 - server.freeBytes / server.capacityBytes : 0;
  return h('li', {title: server.address},
    h('div.row', h('b', server.name), h('span.quiet.grow', server.host), h(`span.state.${kind}`, state)),
    meter(used, server.up ? fullness(used) : 'grey'),
    h('div.row.quiet', h('span.grow', `${bytes(server.storedBytes)} in ${count(server.copies, 'copy', 'copies')}`),
      server.up && `${bytes(server.freeBytes)} free of ${bytes(server.capacityBytes)}`));
}

function servers(health) {
  const natural = new Intl.Collator('en', {numeric: true}).compare;
  const racks = Map.groupBy(health.chunkServers.toSorted((a, b) => natural(a.name, b.name)), server => server.rack);
  return [
    [...racks.keys()].sort(natural).map(rack => card(`Rack ${rack}`, h('ul.servers', racks.get(rack).map(chunkServer)))),
    card('Meta servers', h('ul.servers', health.metaServers.map(member => h('li.row', h('b.grow', member.address),
      h(`span.state.${member.up ? 'good' : 'bad'}`, member.leader ? 'leader' : member.up ? 'follower' : 'down'))))),
    health.daemons.length > 0 && card('Compute and web', h('ul.servers', health.daemons.map(daemon => h('li.row', {title: daemon.address},
      h('b', daemon.name), h('span.quiet.grow', daemon.host), h(`span.state.${daemon.up ? 'good' : 'bad'}`, daemon.up ? 'up' : 'down'))))),
  ];
}

export function overview(main, signal) {
  const charts = CHARTS.map(chart);
  const top = h('div.stack');
  const side = h('div.stack');
  let span = SPANS[0][1];
  let samples = [];
  let report = {now: Date.now()};
  function plot() {
    // If the daemon started recently, its short history is stretched over the whole width.
    const start = Math.max(report.now - span, Math.min(report.now - 60_000, samples[0]?.millis ?? report.now));
    charts.forEach(each => each.show(samples, start, report.now));
  }
  const choices = SPANS.map(([label, length]) => h('label', h('input', {
    type: 'radio', name: 'span', checked: length === span, onchange() {
      span = length;
      plot();
    }}), label));
  main.append(top, h('div.columns',
    h('div', h('div.heading', h('h2', 'Activity'), h('div.switch', choices)), h('div.charts', charts.map(each => each.element))),
    h('div', h('div.heading', h('h2', 'Servers')), side)));
  addEventListener('resize', plot, {signal});
  poll(signal, async () => {
    try {
      report = await get('overview', {after: samples.at(-1)?.millis});
      samples = [...samples, ...report.samples].filter(sample => sample.millis > report.now - SPANS.at(-1)[1]);
    } catch (failure) {
      report = {...report, outage: failure.message};
    }
    const {health} = report;
    main.classList.toggle('stale', Boolean(report.outage));
    update(top, banner(report), health && [repair(health, samples.at(-1)), tiles(health)]);
    update(side, health && servers(health));
    plot();
  });
}
