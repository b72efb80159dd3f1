import {get, post} from './api.js';
import {card, dialog, facts, h, meter, poll, problem, table, update} from './dom.js';
import {bytes, count, date, duration, number} from './format.js';
import {encode, link, printable, printableLines, shown, tidy} from './names.js';
import {timeline} from './timeline.js';

const COLOURS = {running: 'accent', succeeded: 'good', failed: 'bad', killed: 'grey'};
const CARD_PADDING = 38;

const state = job => h(`span.state.${COLOURS[job.state]}`, job.state);
const title = job => printable(job.name || job.id);
const elapsed = (job, now) => duration((job.end || now) - job.start);

function progress({state, maps, reduces}) {
  return state === 'succeeded' ? 1 : reduces.tasks ? (maps.progress + reduces.progress) / 2 : maps.progress;
}

function row(job, now) {
  return h('tr',
    h('td.name', h('a', {href: `#/jobs/${encode(job.id)}`}, title(job)), h('div.quiet', job.id)),
    h('td', state(job)), h('td.progress', meter(progress(job), COLOURS[job.state])),
    h('td.number', number(job.maps.tasks)), h('td.number', number(job.reduces.tasks)),
    h('td', job.user), h('td', date(job.start)), h('td.number', elapsed(job, now)));
}

export function jobs(main, signal) {
  const view = h('div.stack');
  main.append(h('div.heading', h('h1', 'Jobs')), view);
  const headings = ['Job', 'State', 'Progress', '.number Maps', '.number Reduces', 'User', 'Submitted', '.number Time'];
  poll(signal, () => get('jobs').then(
    ({jobs: all, now}) => update(view, all.length
      ? h('section.card.flush', table(headings, h('tbody', all.map(job => row(job, now)))))
      : h('section.card.empty', h('p', 'No jobs yet. This runs one:'),
        h('code', 'varve job stream -input /logs -output /counts -mapper cat -reducer "wc -l"'))),
    failure => update(view, problem(failure.message))));
}

function kill(job) {
  dialog(`Kill ${title(job)}?`, h('p', 'Its tasks are stopped, and it leaves no output.'),
    [{label: 'Kill the job', kind: 'danger', run: () => post('kill', {id: encode(job.id)})}]);
}

function phase(name, {tasks, done, running, progress: share}, kind) {
  return tasks > 0 && [name, [meter(share, kind), `${number(done)} of ${number(tasks)} done`, running > 0 && `, ${running} running`]];
}

function counters(values) {
  const rows = Object.entries(values).map(([name, value]) => h('tr', h('td.name', printable(name)),
    h('td.number', {title: value}, /[._]bytes$/.test(name) ? bytes(Number(value)) : number(BigInt(value)))));
  return card('Counters', rows.length ? h('table.plain', h('tbody', rows)) : h('p.quiet', 'There are none yet.'));
}

function logs({logs: all, logsLeftOut}) {
  return card('Logs',
    all.map(log => h('div.log', h('h3', printable(`${log.attempt}: ${log.outcome}`)), log.text && h('pre', printableLines(log.text)))),
    !all.length && h('p.quiet', 'No task has written to stderr.'),
    logsLeftOut > 0 && h('p.quiet', `The logs of ${count(logsLeftOut, 'more attempt')} were not kept.`));
}

export function job(main, signal, id) {
  const top = h('div.stack');
  const bottom = h('div.halves');
  main.append(top, bottom);
  let details;
  function draw() {
    const {job: it, now, failure, failureLog, activities, timelineLeftOut} = details;
    const output = it.output && tidy(it.output.replaceAll('%2F', '/'));
    update(top,
      h('div.heading', h('h1.crumbs', h('a', {href: '#/jobs'}, 'Jobs'), h('span', title(it))), state(it), h('span.grow'),
        it.state === 'running' && h('button.danger', {onclick: () => kill(it)}, 'Kill')),
      failure && h('section.card', problem(printable(failure)), failureLog && h('pre', printableLines(failureLog))),
      h('section.card', facts([
        ['Job', it.id], ['User', it.user], ['Submitted', date(it.start)], ['Time', elapsed(it, now)],
        output && ['Output', it.state === 'succeeded' ? h('a', {href: link(output)}, shown(output)) : shown(output)],
        phase('Maps', it.maps, 'accent'), phase('Reduces', it.reduces, 'ochre')]),
        activities.map(line => h('p.quiet', printable(line)))),
      card('Task timeline',
        details.timeline.length ? timeline(details, top.clientWidth - CARD_PADDING) : h('p.quiet', 'No attempts are on record.'),
        timelineLeftOut > 0 && h('p.quiet', `${count(timelineLeftOut, 'more attempt')} ran, but went unrecorded.`)));
    update(bottom, counters(details.counters), logs(details));
  }
  addEventListener('resize', () => details && draw(), {signal});
  poll(signal, async () => {
    try {
      details = await get('job', {id: encode(id)});
    } catch (failure) {
      update(top, problem(failure.message));
      return false;
    }
    draw();
    return details.job.state !== 'running';
  });
}
