// One file: its attributes, where its copies are, and its first bytes.

import {get, request} from './api.js';
import {card, facts, h, problem, svg, update} from './dom.js';
import {bytes, count, date, number, permissions} from './format.js';
import {printableLines} from './names.js';

const TEXT_BYTES = 128 << 10;
const HEX_BYTES = 1024;
const PICTURE_BYTES = 16 << 20;
/** Only image types that cannot contain scripts. SVG is shown as text. */
const PICTURES = {png: 'image/png', jpg: 'image/jpeg', jpeg: 'image/jpeg', gif: 'image/gif', webp: 'image/webp'};

function hexDump(content) {
  const lines = [];
  for (let at = 0; at < content.length; at += 16) {
    const row = [...content.subarray(at, at + 16)];
    const digits = row.map(byte => byte.toString(16).padStart(2, '0')).join(' ').padEnd(47);
    const letters = row.map(byte => byte >= 32 && byte < 127 ? String.fromCharCode(byte) : '.').join('');
    lines.push(`${at.toString(16).padStart(8, '0')}  ${digits}  ${letters}`);
  }
  return lines.join('\n');
}

async function preview(path, {size}, signal) {
  const read = async length => new Uint8Array(await (await request('GET', 'content', {path, length})).arrayBuffer());
  const extension = path.split('.').at(-1).toLowerCase();
  if (size === 0) {
    return h('p.quiet', 'The file is empty.');
  } else if (Object.hasOwn(PICTURES, extension) && size <= PICTURE_BYTES) {
    const src = URL.createObjectURL(new Blob([await read(PICTURE_BYTES)], {type: PICTURES[extension]}));
    const picture = h('img.picture', {src, alt: 'The picture in the file'});
    signal.addEventListener('abort', () => URL.revokeObjectURL(src));
    if (await picture.decode().then(() => true, () => false)) {
      return picture;
    }
  }
  const content = await read(TEXT_BYTES);
  const binary = content.includes(0);
  const part = binary ? content.subarray(0, HEX_BYTES) : content;
  const cut = part.length < size;
  return [
    h('pre.preview', binary ? hexDump(part) : printableLines(new TextDecoder().decode(part, {stream: cut}))),
    cut && h('p.quiet', `These are the first ${bytes(part.length)} of ${bytes(size)}.`)];
}

function verdict(ranges) {
  const short = ranges.filter(({sound, wanted, coding}) => coding ? coding.sound < coding.parts : sound.length < wanted);
  const length = some => bytes(some.reduce((sum, range) => sum + range.end - range.start, 0));
  const lost = short.filter(({sound, coding}) => !sound.length && !(coding && coding.sound >= coding.needed));
  if (lost.length) {
    return h('p.state.bad', `${length(lost)} has no sound copy on a server that is up`);
  }
  return short.length ? h('p.state.warn', `${length(short)} has too few copies or parts`) : h('p.state.good', 'Every part has all its copies');
}

async function copies(path) {
  const {size, surveyed, servers, ranges} = await get('copies', {path});
  if (!ranges.length) {
    return h('p.quiet', 'No bytes are stored, so there are no copies.');
  }
  const strip = index => svg('svg.strip', {viewBox: '0 0 1000 10', preserveAspectRatio: 'none'},
    ranges.filter(range => range.sound.includes(index) || range.doubtful.includes(index)).map(({start, end, sound}) =>
      svg(`rect.${sound.includes(index) ? 'accent' : 'bad'}`, {x: 1000 * start / size, width: Math.max(1, 1000 * (end - start) / size), height: 10},
        svg('title', `Bytes ${number(start)} to ${number(end)}${sound.includes(index) ? '' : ': damaged, or its server is down'}`))));
  const rows = servers.map((server, index) => ({...server, index}))
    .sort((a, b) => a.name.localeCompare(b.name, 'en', {numeric: true}))
    .map(({name, host, rack, index}) => h('li', h('div.row', h('b.grow', name), h('span.quiet', `${host}, rack ${rack}`)), strip(index)));
  return [verdict(ranges), h('ul.servers', rows), h('div.row.quiet', h('span.grow', '0'), bytes(size)),
    surveyed < size && h('p.quiet', `The file has very many parts; only its first ${bytes(surveyed)} were looked at.`)];
}

function loading(title, content) {
  const body = h('div.stack', h('p.quiet', 'Loading…'));
  content.then(nodes => update(body, nodes), failure => update(body, problem(failure.message)));
  return card(title, body);
}

export function file(path, entry, signal) {
  const plain = entry.type === 'file';
  return [
    h('section.card', facts([
      ['Size', h('span', {title: count(entry.size, 'byte')}, bytes(entry.size))], ['Modified', date(entry.modified)],
      ['Owner', entry.owner], ['Group', entry.group], ['Permissions', h('code', permissions(entry.mode))],
      plain && ['Copies', number(entry.copies)]])),
    plain && h('div.columns', loading('Preview', preview(path, entry, signal)), loading('Where the copies are', copies(path))),
  ];
}
